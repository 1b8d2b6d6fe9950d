"""Adapters that expose other libraries' fitted models as predictors."""
