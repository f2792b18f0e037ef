"""The `noise` argument of a NumPy sampler."""

import math
from collections.abc import Sequence

import numpy as np

from samplerbench.core.arrays import Array, Indices
from samplerbench.core.errors import Error
from samplerbench.core.noise import Noise, Stream, draw

Size = int | Sequence[int]

_AHEAD = 2**13  # numbers drawn at a time, since a call into compiled code costs as much as a thousand


class _Supply:
    """One stream, drawn ahead. No number is handed out twice, so a sampler may change what it gets."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._numbers = np.empty((stream.buffer.shape[1], 0))  # (chain, k)
        self._next = self._made = self.taken = 0

    def take(self, count: int) -> Array:
        """Each chain's next numbers, as (chain, count)."""
        if count < 0:
            raise Error(f"The size of noise cannot be negative, as {count} is.")
        if self._next + count > self._made:
            self._make(count)
        first = self._next
        self._next += count
        self.taken += count
        return self._numbers[:, first : self._next]

    def _make(self, count: int) -> None:
        left, chains = self._made - self._next, len(self._numbers)
        # A whole number of such requests, but no more than were made so far: many runs take one step.
        requests = max(1, min(_AHEAD // chains, self.taken) // count)
        rows = np.empty((requests * count, chains))
        rows[:left] = self._numbers.T[self._next :]
        draw(self._stream, rows[left:])
        self._numbers, self._next, self._made = rows.T, 0, len(rows)


class ArrayNoise:
    """Arrays of noise. If the first axis counts the chains, each row comes from that chain's own stream."""

    def __init__(self, streams: Noise, shared_seed: int) -> None:
        self.normals, self.uniforms = map(_Supply, streams)
        self._chains = streams.normal.buffer.shape[1]
        self.shared_draws = 0  # requests that belong to no one chain
        self._shared = np.random.default_rng(shared_seed)
        draw(streams.normal, np.empty((0, self._chains)))  # compiled before any clock starts

    def normal(self, size: Size = ()) -> Array:
        """Standard normals."""
        own = self._for_each_chain(self.normals, size)
        return self._shared.standard_normal(size) if own is None else own

    def uniform(self, size: Size = ()) -> Array:
        """Uniforms on the unit interval."""
        own = self._for_each_chain(self.uniforms, size)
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

    def _for_each_chain(self, supply: _Supply, size: Size) -> Array | None:
        shape = size if type(size) is tuple else tuple(size) if isinstance(size, Sequence) else (size,)
        if not shape or shape[0] != self._chains:
            self.shared_draws += 1
            return None
        if len(shape) == 2:
            return supply.take(shape[1])
        return supply.take(math.prod(shape[1:])).reshape(shape)
