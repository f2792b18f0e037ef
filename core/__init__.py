"""Interfaces, noise, shared numerics, the registry and the driver."""
