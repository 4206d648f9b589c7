add_library(fake_nvml SHARED fake_nvml.cpp)
target_link_libraries(fake_nvml PRIVATE nlohmann_json::nlohmann_json)
# Optimised, since the agent's benchmark pays for its time.
target_compile_options(fake_nvml PRIVATE -O1)
# An exported template's static would keep it from being unloaded.
target_link_options(fake_nvml PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(fake_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/fake-nvml)

add_library(visible_cuda SHARED visible_cuda.cpp)
target_link_libraries(visible_cuda PRIVATE nlohmann_json::nlohmann_json)
set_target_properties(visible_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/visible-cuda)
