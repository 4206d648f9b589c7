"""A folder that tries cellshare on a real GPU; docs/limiter.md describes it."""
