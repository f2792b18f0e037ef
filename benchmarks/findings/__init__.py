"""Writes docs/findings.md from verdicts."""
