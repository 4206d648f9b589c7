cellshare_library(report UNITY PRIVATE nlohmann_json::nlohmann_json)
