"""The two ways to follow a chain's error: exact laws, and ensembles where there is none."""
