"""The built-in quantities. The registry finds every file here."""
