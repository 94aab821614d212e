"""The reader of DNG files, following version 1.7.1 of the specification."""
