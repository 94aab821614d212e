"""Linear and heuristic methods."""
