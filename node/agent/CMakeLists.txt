add_subdirectory(gpus)
add_subdirectory(kubelet)
add_subdirectory(supply)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(cellshare-agent ${sources})
target_link_libraries(cellshare-agent PRIVATE agent_supply agent_kubelet kube CLI11::CLI11
                                              nlohmann_json::nlohmann_json)
target_compile_definitions(cellshare-agent PRIVATE CELLSHARE_VERSION="${PROJECT_VERSION}")
# The libraries' headers take longer to compile than these files, and none of them is hot.
set_target_properties(cellshare-agent PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(cellshare-agent PRIVATE -O1)
