"""Cohorts and specifications to typed numeric results."""
