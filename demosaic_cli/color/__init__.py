"""Color science: transfer functions, matrices, color spaces and the noise model."""
