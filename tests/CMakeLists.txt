find_package(doctest REQUIRED)
find_package(rapidcheck REQUIRED)

# Tests take far longer to compile than to run.
add_compile_options(-O0)

add_library(test_main OBJECT main.cpp)
target_link_libraries(test_main PUBLIC doctest::doctest rapidcheck base)
target_compile_definitions(test_main PUBLIC CELLSHARE_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                            DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

# Builds every test program.
add_custom_target(unit_tests)

# Makes one program and one ctest entry of a folder's tests, linked to the libraries that follow.
# The folder scheduler/sim gives scheduler_sim_tests.
function(cellshare_tests folder)
  string(REPLACE "/" "_" name ${folder}_tests)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE test_main ${ARGN})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  add_dependencies(unit_tests ${name})
  add_test(NAME ${folder} COMMAND ${name} --test-suite-exclude=shared)
  set_tests_properties(${folder} PROPERTIES TIMEOUT 300)
endfunction()

cellshare_tests(base base yaml-cpp)
cellshare_tests(platform http)
cellshare_tests(topology topology)
cellshare_tests(annotations annotations)
cellshare_tests(config config)
foreach(folder config topology)
  add_test(NAME ${folder}/shared COMMAND ${folder}_tests --test-suite=shared)
  set_tests_properties(${folder}/shared PROPERTIES SKIP_REGULAR_EXPRESSION "test cases: +0 ")
endforeach()
cellshare_tests(scheduler/engine sim kubernetes)
cellshare_tests(scheduler/scenarios sim inspect nlohmann_json::nlohmann_json)
target_compile_options(scheduler_scenarios_tests PRIVATE -O1)  # it simulates days
cellshare_tests(scheduler/usage usage)
cellshare_tests(scheduler/kubernetes server nlohmann_json::nlohmann_json)
cellshare_tests(scheduler/sim sim)

add_subdirectory(node/fake_nvml)
cellshare_tests(node/agent/gpus agent_supply nlohmann_json::nlohmann_json)
add_dependencies(node_agent_gpus_tests fake_nvml)
target_compile_definitions(node_agent_gpus_tests PRIVATE FAKE_NVML_FILE="$<TARGET_FILE:fake_nvml>")

add_subdirectory(limiter)
