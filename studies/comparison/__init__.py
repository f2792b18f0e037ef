"""Comparing two folders of results: what got worse or better beyond noise."""
