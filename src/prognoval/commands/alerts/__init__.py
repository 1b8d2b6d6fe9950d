"""The `alerts` command."""
