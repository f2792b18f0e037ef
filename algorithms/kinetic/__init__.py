"""Samplers that move with a velocity."""
