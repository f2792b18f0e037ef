"""Targets whose curvature changes from place to place: bent, pinched or heavy-tailed."""
