"""The no-U-turn sampler: its trajectory, and the algorithm."""
