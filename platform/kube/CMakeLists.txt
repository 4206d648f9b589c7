cellshare_library(kube USES http PRIVATE yaml-cpp Boost::headers nlohmann_json::nlohmann_json)
