"""Writers of image and video formats."""
