"""The shipped weight files and their cards."""
