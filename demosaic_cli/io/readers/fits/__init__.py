"""Reading FITS images and cubes."""
