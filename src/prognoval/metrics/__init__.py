"""Performance metrics, each a function of a `RankedSample`, with their confidence intervals."""
