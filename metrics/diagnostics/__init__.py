"""Diagnostics of chains, which need no target."""
