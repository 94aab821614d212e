"""Processing stages that run before and after the model, and their per-clip plan."""
