"""Parses a table into typed columns, and validates those columns into a `Cohort`."""
