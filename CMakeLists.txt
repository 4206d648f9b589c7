cmake_minimum_required(VERSION 3.25)
project(cellshare VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

option(CELLSHARE_TESTS "Build the tests and benchmarks" OFF)
option(CELLSHARE_WERROR "Treat compiler warnings as errors" OFF)
set(CELLSHARE_SANITIZE "" CACHE STRING "address (with UBSan), thread, or fuzzer (needs clang)")

if(CELLSHARE_SANITIZE)
  if(CELLSHARE_SANITIZE STREQUAL "address")
    set(sanitizers -fsanitize=address,undefined)
    # As two shared libraries, GCC's runtimes write some reports past log_path.
    add_link_options("$<$<CXX_COMPILER_ID:GNU>:-static-libasan;-static-libubsan>")
    add_link_options(-rdynamic)  # so that the test NVML library finds those runtimes
  elseif(CELLSHARE_SANITIZE STREQUAL "thread")
    set(sanitizers -fsanitize=thread)
  elseif(CELLSHARE_SANITIZE STREQUAL "fuzzer")
    set(sanitizers -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
  else()
    message(FATAL_ERROR "CELLSHARE_SANITIZE is address, thread or fuzzer")
  endif()
  # GCC takes many minutes to optimise instrumented Beast.
  add_compile_options(${sanitizers} $<IF:$<CXX_COMPILER_ID:GNU>,-O0,-O1> -g1 -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  add_link_options(${sanitizers})
endif()

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    -fstack-protector-strong $<$<BOOL:${CELLSHARE_WERROR}>:-Werror>)
include_directories(${PROJECT_SOURCE_DIR})

find_package(Threads REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(Boost 1.74 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(CURL 7.88 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(simdjson REQUIRED)
find_package(spdlog REQUIRED)
find_package(yaml-cpp REQUIRED)
find_library(LIBCSV csv REQUIRED)
# The package's CMake file also wants civetweb's server program, which only its pull half uses.
find_library(PROMETHEUS_CORE prometheus-cpp-core REQUIRED)

include(cmake/layers.cmake)
add_custom_target(layers COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}
                                 -P ${PROJECT_SOURCE_DIR}/cmake/check_layers.cmake)

# Links a target to the libraries of the folders that layers.cmake lets this one use.
function(cellshare_link_layers name)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  list(TRANSFORM uses.${folder} REPLACE ".*/" "" OUTPUT_VARIABLE libraries)
  target_link_libraries(${name} PUBLIC ${libraries})
  add_dependencies(${name} layers)
endfunction()

# Makes a library of the sources in and under the folder. UNITY compiles them as one, which is
# quicker for many small files, and lets the hot ones inline each other.
function(cellshare_library name)
  cmake_parse_arguments(ARG "UNITY" "" "USES;PRIVATE" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(${name} STATIC ${sources})
  cellshare_link_layers(${name})
  target_link_libraries(${name} PUBLIC ${ARG_USES} PRIVATE ${ARG_PRIVATE})
  if(ARG_UNITY)
    set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  endif()
endfunction()

foreach(folder ${CELLSHARE_FOLDERS})
  add_subdirectory(${folder})
endforeach()
include(cmake/install.cmake)

if(CELLSHARE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tests/fuzz)
  add_subdirectory(benchmarks)
  add_subdirectory(hardware_kit)
endif()
