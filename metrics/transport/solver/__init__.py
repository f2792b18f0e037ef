"""Exact optimal transport between two point sets, through POT's network simplex."""
