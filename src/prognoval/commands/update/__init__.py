"""The `update` command, which revises a published model and validates the revision internally."""
