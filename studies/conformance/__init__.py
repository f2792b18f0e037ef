"""An import path that the manual of 0.2.0 showed."""
