"""Model files, prediction, and adapters for other libraries' models."""
