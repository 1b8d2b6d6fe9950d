"""The `marker treatment` command: whether a marker is prognostic, predictive, or both."""
