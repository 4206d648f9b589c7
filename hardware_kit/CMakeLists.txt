file(GLOB sources CONFIGURE_DEPENDS checks/*.cpp)
add_executable(hardware-checks ${sources})
target_link_libraries(hardware-checks PRIVATE topology)
target_compile_definitions(hardware-checks PRIVATE CELLSHARE_VERSION="${PROJECT_VERSION}")
# None of it is hot.
set_target_properties(hardware-checks PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(hardware-checks PRIVATE -O0)
