"""Discrepancies of kernels, moments and modes."""
