"""Training scripts for the auxiliary networks."""
