"""Training data: loading, synthesis, augmentation and batching."""
