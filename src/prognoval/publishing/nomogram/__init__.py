"""A nomogram: its geometry as data, and its drawing."""
