"""Readers of users' draws and data."""
