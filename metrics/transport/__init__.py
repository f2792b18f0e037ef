"""Wasserstein distances: to a target, and between two point sets."""
