"""Reads tables from databases, without writing to them."""
