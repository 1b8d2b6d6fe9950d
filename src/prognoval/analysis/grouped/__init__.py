"""Performance metrics of cohorts that are given as counts by risk group."""
