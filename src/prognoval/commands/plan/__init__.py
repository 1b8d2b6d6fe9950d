"""The `plan` command: the sample size that a study needs, and what a given size can show."""
