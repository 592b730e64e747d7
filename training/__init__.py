"""Trains the picture denoiser that ships in the package. It imports nothing from sparsecast."""
