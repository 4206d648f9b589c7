cellshare_library(kubernetes UNITY PRIVATE nlohmann_json::nlohmann_json)
