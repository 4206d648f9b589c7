cellshare_library(state UNITY)
