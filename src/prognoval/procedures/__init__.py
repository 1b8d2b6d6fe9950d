"""Model-building procedures, which hold every data-dependent step of fitting a model."""
