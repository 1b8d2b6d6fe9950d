"""Builds the findings, tables and plots of a report from typed analysis results."""
