cellshare_library(placement UNITY)
