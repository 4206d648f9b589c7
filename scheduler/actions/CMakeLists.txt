cellshare_library(actions UNITY)
