"""Methods that use context frames."""
