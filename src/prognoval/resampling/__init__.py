"""Resampling designs, and the parallel execution of their replicates."""
