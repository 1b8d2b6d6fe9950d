"""Random-effects meta-analysis of the estimates of several centres or studies."""
