"""Samplers for many modes, which reach them through flattened or biased versions of the target."""
