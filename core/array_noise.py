"""The `noise` argument of a NumPy sampler."""

import math
from collections.abc import Sequence

import numpy as np

from samplerbench.core.arrays import Array, Indices
from samplerbench.core.errors import Error
from samplerbench.core.noise import Noise, Stream, draw

Size = int | Sequence[int]


class ArrayNoise:
    """Arrays of noise. If the first axis counts the chains, each row comes from that chain's own stream."""

    def __init__(self, streams: Noise, shared_seed: int) -> None:
        self.streams = streams
        self.shared_draws = 0  # requests that belong to no one chain
        self._shared = np.random.default_rng(shared_seed)

    def normal(self, size: Size = ()) -> Array:
        """Standard normals."""
        own = self._for_each_chain(self.streams.normal, size)
        return self._shared.standard_normal(size) if own is None else own

    def uniform(self, size: Size = ()) -> Array:
        """Uniforms on the unit interval."""
        own = self._for_each_chain(self.streams.uniform, size)
        return self._shared.random(size) if own is None else own

    def integers(self, low: int, high: int | Sequence[int] | None = None, size: Size = ()) -> Indices:
        """Integers from `low` up to but excluding `high`; `integers(n, shape)` starts from 0."""
        if isinstance(high, Sequence):
            low, high, size = 0, low, high
        elif high is None:
            low, high = 0, low
        if high <= low:
            raise Error(f"noise.integers({low}, {high}) is an empty range. Write noise.integers(n, size=k).")
        return np.asarray(low + np.floor(self.uniform(size) * (high - low)), dtype=np.int64)

    def _for_each_chain(self, stream: Stream, size: Size) -> Array | None:
        shape = tuple(size) if isinstance(size, Sequence) else (size,)
        chains = stream.buffer.shape[1]
        if shape[:1] != (chains,):
            self.shared_draws += 1
            return None
        out = np.empty((math.prod(shape[1:]), chains))
        draw(stream, out)
        return out.T.reshape(shape)
