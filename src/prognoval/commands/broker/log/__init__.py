"""`broker log`: lists every look at a vault, from its verified hash chain."""
