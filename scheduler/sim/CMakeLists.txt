cellshare_library(sim USES core PRIVATE nlohmann_json::nlohmann_json)
