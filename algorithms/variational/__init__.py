"""Methods that minimise the KL divergence over a family of laws."""
