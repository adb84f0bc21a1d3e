"""The `process` back end: local processes that speak real HTTP."""
