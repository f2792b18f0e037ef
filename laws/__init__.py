"""Exact laws of chains and diffusions, and distances between laws."""
