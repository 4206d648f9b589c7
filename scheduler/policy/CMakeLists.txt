cellshare_library(policy UNITY)
