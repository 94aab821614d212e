"""Reading Magic Lantern MLV recordings."""
