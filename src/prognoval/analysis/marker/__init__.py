"""Marker terms and the regressions on them, which the marker commands share."""
