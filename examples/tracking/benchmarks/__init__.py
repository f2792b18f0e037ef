"""The asv benchmarks of the project."""
