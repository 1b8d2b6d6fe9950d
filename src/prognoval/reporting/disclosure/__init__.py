"""Suppresses small counts, and whatever would reveal them, before a report is written."""
