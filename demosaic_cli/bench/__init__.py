"""Evaluation of demosaicing methods against ground-truth RGB images."""
