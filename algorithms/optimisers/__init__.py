"""Methods that minimise V. Each chain is a separate run from its own start."""
