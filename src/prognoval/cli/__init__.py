"""The command line, which holds no logic."""
