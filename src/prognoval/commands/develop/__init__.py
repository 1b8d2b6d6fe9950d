"""The `develop` command, which builds a model and validates it internally."""
