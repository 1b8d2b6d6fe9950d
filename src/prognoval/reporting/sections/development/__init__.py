"""The tables, plots and findings of an internal validation."""
