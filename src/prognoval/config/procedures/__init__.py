"""Parses the options that specify a model-building procedure."""
