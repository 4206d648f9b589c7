cellshare_library(model UNITY)
