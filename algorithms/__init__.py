"""Built-in algorithms, one to a file, by family."""
