"""Built-in targets, one to a file, by family."""
