"""How near points are to a minimum of V. These judge optimisers, and say nothing about a law."""
