# gRPC's own CMake package takes seconds to load, at every configure.
find_package(PkgConfig REQUIRED)
# The agent speaks gRPC only on Unix sockets, and the library without TLS is 3 MB smaller.
pkg_check_modules(GRPC_PLAIN REQUIRED IMPORTED_TARGET grpc++_unsecure protobuf)
find_program(PROTOC protoc REQUIRED)
find_program(GRPC_PLUGIN grpc_cpp_plugin REQUIRED)

# Generated while configuring, since lint reads the headers without building anything.
set(protos container_runtime.proto device_plugin.proto pod_resources.proto)
set(fresh ${CMAKE_CURRENT_BINARY_DIR}/fresh)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${protos})
file(MAKE_DIRECTORY ${fresh})
execute_process(COMMAND ${PROTOC} --cpp_out=${fresh} --grpc_out=${fresh}
                        --plugin=protoc-gen-grpc=${GRPC_PLUGIN} ${protos}
                WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)
file(GLOB outputs RELATIVE ${fresh} ${fresh}/*)
file(MAKE_DIRECTORY ${generated})
foreach(output ${outputs})
  file(COPY_FILE ${fresh}/${output} ${generated}/${output} ONLY_IF_DIFFERENT)
endforeach()

file(GLOB generated_sources ${generated}/*.cc)
add_library(kubelet_protocol STATIC ${generated_sources})
target_include_directories(kubelet_protocol SYSTEM PUBLIC ${generated})
target_link_libraries(kubelet_protocol PUBLIC PkgConfig::GRPC_PLAIN)
target_compile_options(kubelet_protocol PRIVATE -w -O0)
set_target_properties(kubelet_protocol PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

cellshare_library(agent_kubelet USES annotations PRIVATE kubelet_protocol)
target_compile_options(agent_kubelet PRIVATE -O1)

# gRPC's headers take longer to compile than the code that uses them.
set_target_properties(kubelet_protocol agent_kubelet PROPERTIES UNITY_BUILD ON
                                                                UNITY_BUILD_BATCH_SIZE 0)
