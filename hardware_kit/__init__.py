"""A folder that tries cellshare on a real GPU; docs/tested.md describes it."""
