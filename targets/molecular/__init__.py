"""Boltzmann distributions of molecular models."""
