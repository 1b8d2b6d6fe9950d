"""The calculator: one HTML file that needs no network."""
