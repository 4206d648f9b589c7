# What is built against this takes the real cuda.h, if that of CUDA 13 or later is installed.
add_library(cuda_api INTERFACE)
target_compile_definitions(cuda_api INTERFACE _GNU_SOURCE)
# Optimised, since the benchmark measures their time.
target_compile_options(cuda_api INTERFACE -O2)
find_path(CUDA_HEADERS cudaTypedefs.h HINTS ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES include)
if(CUDA_HEADERS)
  file(STRINGS ${CUDA_HEADERS}/cuda.h recent REGEX "^#define CUDA_VERSION (1[3-9]|[2-9].)...$")
endif()
if(recent)
  target_include_directories(cuda_api SYSTEM INTERFACE ${CUDA_HEADERS})
  # The last declares every version of a function, under the name that the driver exports.
  target_compile_definitions(cuda_api INTERFACE HAVE_CUDA_H __CUDA_API_VERSION_INTERNAL)
  add_library(limiter_abi_check OBJECT abi_check.cpp)
  target_link_libraries(limiter_abi_check PRIVATE cuda_api)
endif()

file(GLOB driver_sources CONFIGURE_DEPENDS fake_cuda/*.c)
add_library(fake_cuda SHARED ${driver_sources})
target_link_libraries(fake_cuda PRIVATE cuda_api Threads::Threads)
# As in the real driver, a preloaded library does not see its calls to itself.
target_link_options(fake_cuda PRIVATE LINKER:-Bsymbolic)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 C_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/fake-cuda)

file(GLOB clock_sources CONFIGURE_DEPENDS fake_clock/*.c)
add_library(fake-clock MODULE ${clock_sources})
target_link_libraries(fake-clock PRIVATE cuda_api Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(fake-clock PROPERTIES C_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})

file(GLOB probe_sources CONFIGURE_DEPENDS probe/*.c)
foreach(probe limiter-probe limiter-probe-linked)
  add_executable(${probe} ${probe_sources})
  target_link_libraries(${probe} PRIVATE cuda_api Threads::Threads ${CMAKE_DL_LIBS})
endforeach()
target_compile_definitions(limiter-probe-linked PRIVATE LINKED)
target_link_libraries(limiter-probe-linked PRIVATE fake_cuda)

add_library(other_preload MODULE other_preload.c)
target_link_libraries(other_preload PRIVATE cuda_api ${CMAKE_DL_LIBS})
set_target_properties(other_preload PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})

# In C, each file's private names are short, and clash with another's.
set_target_properties(fake_cuda fake-clock limiter-probe limiter-probe-linked
                      PROPERTIES UNITY_BUILD OFF)
