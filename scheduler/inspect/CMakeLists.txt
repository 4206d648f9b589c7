cellshare_library(inspect UNITY PRIVATE yaml-cpp nlohmann_json::nlohmann_json)
# It waits for the API server, so compile time matters more than speed.
if(NOT CELLSHARE_SANITIZE)
  target_compile_options(inspect PRIVATE -O1)
endif()
