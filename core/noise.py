"""The `noise` argument of a sampler."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from samplerbench.core.arrays import Array, Indices, Mask
from samplerbench.core.errors import Error

Size = int | Sequence[int]


class Noise(ABC):
    """The `noise` argument of a step. Let the first axis count the chains: each row has its own stream."""

    last_log_ratio: Array | None = None  # what `accept` was last given, from which a warm-up learns

    @abstractmethod
    def draw(self, kind: str, shape: tuple[int, ...]) -> Array:
        """`kind` is "normal" or "uniform"."""

    def normal(self, size: Size = ()) -> Array:
        """Standard normals of shape `size`."""
        return self.draw("normal", _as_shape(size))

    def uniform(self, size: Size = ()) -> Array:
        """Uniforms on the unit interval, of shape `size`."""
        return self.draw("uniform", _as_shape(size))

    def integers(self, low: int, high: int | Sequence[int] | None = None, size: Size = ()) -> Indices:
        """Integers from `low` to below `high`, of shape `size`. `integers(n, shape)` starts at 0."""
        if isinstance(high, Sequence):
            low, high, size = 0, low, high
        elif high is None:
            low, high = 0, low
        if high <= low:
            raise Error(f"noise.integers({low}, {high}) is an empty range. Write noise.integers(n, size=k).")
        return self._between(low, high, size)

    def _between(self, low: int, high: int, size: Size) -> Indices:
        integers: Indices = (low + np.floor(self.uniform(size) * (high - low))).astype(np.int64)
        return integers

    def accept(self, log_ratio: Array) -> Mask:
        """The Metropolis test. It is true with probability min(1, exp(`log_ratio`)), and never for NaN."""
        self.last_log_ratio = log_ratio
        accepted: Mask = np.log(self.uniform(log_ratio.shape)) < log_ratio
        return accepted


def _as_shape(size: Size) -> tuple[int, ...]:
    return size if type(size) is tuple else tuple(size) if isinstance(size, Sequence) else (size,)
