"""The public functions, and the Result that users hold."""
