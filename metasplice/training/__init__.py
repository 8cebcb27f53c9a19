"""Presets, window sampling, the training loop and calibration."""
