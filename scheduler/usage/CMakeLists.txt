cellshare_library(usage UNITY)
