"""Records what a NumPy function does to one chain, by calling it on stand-ins for arrays.

`recording` is the way in. A `Tracer` is the stand-in, and each operation on it adds a node to a `Graph`.
`purity` refuses a function that does anything which such a graph would miss.
"""
