"""One search, with equal effort, for the parameters that a study's specs leave out."""
