"""The `marker assay` command: the effect on a model of changing the assay of one of its inputs."""
