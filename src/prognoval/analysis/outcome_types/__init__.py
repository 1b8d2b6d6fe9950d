"""The evaluation of predictions of a multinomial, ordinal or continuous outcome."""
