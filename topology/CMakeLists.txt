cellshare_library(topology PRIVATE nlohmann_json::nlohmann_json)
