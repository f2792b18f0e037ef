"""Samplers whose state is the position alone."""
