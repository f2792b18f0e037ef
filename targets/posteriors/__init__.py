"""Posteriors of statistical models."""
