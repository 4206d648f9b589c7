cellshare_library(config PRIVATE yaml-cpp)
