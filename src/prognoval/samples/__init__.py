"""A cohort sorted by prediction with a count for each row, and its event tables and influences."""
