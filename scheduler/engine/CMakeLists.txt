cellshare_library(engine UNITY)
