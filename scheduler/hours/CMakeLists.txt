cellshare_library(hours UNITY PRIVATE nlohmann_json::nlohmann_json)
# It waits for Prometheus, so compile time matters more than speed.
if(NOT CELLSHARE_SANITIZE)
  target_compile_options(hours PRIVATE -O1)
endif()
