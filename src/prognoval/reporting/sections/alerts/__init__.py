"""The tables and plots of `alerts` that are built from its rows of results."""
