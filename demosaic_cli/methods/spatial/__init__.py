"""Single-frame networks."""
