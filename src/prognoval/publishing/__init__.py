"""Publishes a model as a nomogram and a calculator, both generated from its parsed terms."""
