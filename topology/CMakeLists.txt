cellshare_library(topology USES base PRIVATE nlohmann_json::nlohmann_json)
