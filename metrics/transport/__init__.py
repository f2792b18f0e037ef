"""Optimal transport between point sets: exact, sliced and Gaussian."""
