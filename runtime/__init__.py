"""Turns a trace into machine code, which steps several chains at once with vector instructions.

A *lane* is one position in a vector register, and holds one chain. A *tile* is the block of chains that are
stepped together. A *row* of its memory holds one number of each of them. A *pass* is one nest of loops over
the coordinates. `fusion` groups a trace into passes, `memory` assigns rows, `kernel` writes the code, and
`tiles` runs it.
"""
