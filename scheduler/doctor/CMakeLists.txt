cellshare_library(doctor UNITY PRIVATE nlohmann_json::nlohmann_json)
# It waits for the API server, so compile time matters more than speed.
if(NOT CELLSHARE_SANITIZE)
  target_compile_options(doctor PRIVATE -O1)
endif()
