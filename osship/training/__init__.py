"""Presets, runs, the training loop and inference with a trained translator."""
