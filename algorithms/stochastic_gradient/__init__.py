"""Methods whose gradient is noisy."""
