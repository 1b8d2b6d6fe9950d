"""The Methods section, in which each sentence derives from an element of the report."""
