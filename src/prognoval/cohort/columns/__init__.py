"""Schema inference and parsers for a single column."""
