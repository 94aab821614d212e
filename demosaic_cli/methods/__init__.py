"""Demosaicing methods and their registry."""
