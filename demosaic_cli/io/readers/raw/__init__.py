"""The reader of camera RAW files and their metadata."""
