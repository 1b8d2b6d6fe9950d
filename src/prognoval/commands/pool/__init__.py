"""The `pool` command: a meta-analysis of results files or published tables."""
