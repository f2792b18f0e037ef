"""Estimators of the distance between draws and a target."""
