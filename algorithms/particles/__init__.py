"""Samplers whose particles interact."""
