"""The performance of time-stamped scores as alerts."""
