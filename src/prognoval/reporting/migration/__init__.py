"""Recovers typed facts and disclosure policies for results that were saved without them.

This is the only package that reads a fact from a sentence or a label. Its patterns and names
describe stored files, and so never change.
"""
