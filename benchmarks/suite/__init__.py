"""The asv suite. Its cases come from the registries."""
