"""The mirror map that a target may offer."""

from typing import Protocol

from samplerbench.core.arrays import Array


class MirrorMap(Protocol):
    """A strictly convex φ on the target's support. Points are rows."""

    def to_dual(self, x: Array) -> Array:
        """∇φ(x)."""

    def from_dual(self, y: Array) -> Array:
        """The inverse of ∇φ."""
