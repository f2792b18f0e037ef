"""Targets with mI ≤ ∇²V ≤ LI everywhere."""
