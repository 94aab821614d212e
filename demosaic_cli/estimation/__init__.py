"""Estimation of the CFA pattern, white balance, exposure and noise from samples."""
