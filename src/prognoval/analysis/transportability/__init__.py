"""Compares a validation with the model's development: cohort overlap, case mix and equation."""
