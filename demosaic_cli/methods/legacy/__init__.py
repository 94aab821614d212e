"""Architectures that are kept for stored weight files."""
