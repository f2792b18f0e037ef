"""Times samplerbench beside BlackJAX, NumPyro and plain NumPy. docs/performance.md gives the method."""
