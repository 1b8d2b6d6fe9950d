"""Parsers of the options that describe an evaluation: columns, horizons, models and metrics."""
