"""The report sections of a multinomial, ordinal or continuous outcome."""
