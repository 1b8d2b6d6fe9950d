"""Spreadsheets: fastexcel reads the values, and one module for each format the rest."""
