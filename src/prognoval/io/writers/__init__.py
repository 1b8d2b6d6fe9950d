"""Writes the user's table with columns appended, and everything else unchanged."""
