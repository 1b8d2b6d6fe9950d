"""Evaluates models in a cohort, overall and by subgroup, centre and period."""
