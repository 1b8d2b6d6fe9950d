"""The `validate` command: the performance of existing models in a cohort."""
