"""The forms that a claim takes: an order, an explicit value, or a bound at every step."""
