"""Renders any report as HTML, Word, Excel, JSON, CSV or terminal text. It computes no statistic."""
