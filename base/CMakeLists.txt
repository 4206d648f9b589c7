cellshare_library(base USES fmt::fmt spdlog::spdlog Threads::Threads
                  PRIVATE simdjson::simdjson nlohmann_json::nlohmann_json yaml-cpp ${LIBCSV})
