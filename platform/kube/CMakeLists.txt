cellshare_library(kube PRIVATE yaml-cpp Boost::headers nlohmann_json::nlohmann_json)
