"""Analysis results as tables, plots, findings and files."""
