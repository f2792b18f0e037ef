"""What W2, KL and TV share when they set a sample against draws of the target."""
