"""Fits a model, and validates its whole building procedure internally."""
