"""One reader for each kind of source. Readers extract cells, and `cohort` interprets them."""
