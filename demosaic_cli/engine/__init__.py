"""Running a method: device, precision, weights and tiles."""
