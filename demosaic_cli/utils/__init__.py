"""Generic utilities for files, threads, memory and tensors."""
