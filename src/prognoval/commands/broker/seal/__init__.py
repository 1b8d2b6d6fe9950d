"""`broker seal`: splits a cohort into the content of a vault and the files for the modeller."""
