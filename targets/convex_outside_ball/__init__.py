"""Targets that are not convex, but strongly convex between points at least R apart."""
