"""Draws figures with matplotlib. Loading these modules loads it, so import them lazily."""
