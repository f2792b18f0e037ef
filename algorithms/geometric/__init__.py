"""Langevin samplers whose metric depends on the position."""
