"""The records, errors and text formatting that every other package shares."""
