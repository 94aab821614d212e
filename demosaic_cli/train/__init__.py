"""Network training on RGB photos and video."""
