"""Runs an algorithm on a target. `driver` is the way in, and `compiling` chooses how chains are stepped."""
