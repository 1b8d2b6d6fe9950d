"""`broker score`: joins predictions to the sealed outcomes, and records the look."""
