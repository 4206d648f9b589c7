# Declared in every test build, so that lint sees it; only clang can link the program.
add_library(fuzz_parsers OBJECT EXCLUDE_FROM_ALL parsers.cpp)
target_link_libraries(fuzz_parsers PUBLIC inspect hours sim agent_gpus)

if(CELLSHARE_SANITIZE STREQUAL "fuzzer")
  add_executable(fuzz)
  target_link_libraries(fuzz PRIVATE fuzz_parsers)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()
