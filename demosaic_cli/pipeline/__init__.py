"""The pipeline from input files to rendered images."""
