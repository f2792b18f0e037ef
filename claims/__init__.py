"""Stating, measuring and judging a convergence rate."""
