"""Cohort generators, fixtures and assertions that several test directories share."""
