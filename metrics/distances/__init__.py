"""W2, W1, KL and TV from draws, and the single estimators that they choose among."""
