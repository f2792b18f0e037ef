"""KL and TV from draws."""
