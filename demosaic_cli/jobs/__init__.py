"""Batch jobs that convert input files to output files, independent of the terminal."""
