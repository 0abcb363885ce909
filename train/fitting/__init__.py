"""Losses, the training loop and calibration."""
