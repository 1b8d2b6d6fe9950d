"""The term language: parse, evaluate, print."""
