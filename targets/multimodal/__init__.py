"""Mixtures whose modes a local sampler rarely moves between."""
