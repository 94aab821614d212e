"""Estimates that decide how an image looks: its tone curve, exposure and clipped highlights."""
