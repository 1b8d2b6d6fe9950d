"""The `counts` command: performance from a published table of risk groups."""
