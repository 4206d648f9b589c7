cellshare_library(sim UNITY PRIVATE nlohmann_json::nlohmann_json)
