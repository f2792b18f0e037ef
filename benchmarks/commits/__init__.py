"""Compares two commits on the asv suite."""
