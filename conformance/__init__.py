"""Checks that a target is what it declares, and that an algorithm keeps its promise."""
