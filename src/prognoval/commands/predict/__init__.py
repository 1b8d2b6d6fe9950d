"""The `predict` command: adds a model's predictions to a table."""
