"""Assumed populations and simulated studies, for sample size calculations."""
