"""Core data types, which depend on NumPy only."""
