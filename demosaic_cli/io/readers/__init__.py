"""Readers of input formats, and the registry that selects among them."""
