"""Other libraries' samplers, through the same `@external` that users have."""
