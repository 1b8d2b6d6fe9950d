"""The `marker added` command: the incremental value of a marker over an established model."""
