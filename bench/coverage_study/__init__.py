"""Do 95% intervals cover the truth 95% of the time? Run `python -m coverage_study` in bench/."""
