"""Tables, plots and findings of the transportability analysis."""
