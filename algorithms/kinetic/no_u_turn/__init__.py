"""The no-U-turn sampler: its trajectory, its warm-up, and the algorithm that joins them."""
