"""Commands that evaluate a biomarker: its added value, a change of assay, and treatment benefit."""
