cellshare_library(annotations PRIVATE nlohmann_json::nlohmann_json)
