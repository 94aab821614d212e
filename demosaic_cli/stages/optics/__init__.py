"""Stages that correct a lens's lateral chromatic aberration and blur."""
