"""The random times of a scheme, such as its midpoint, at each level and for each member of a family.

The match of the normals depends on them, so they come from a table of settings for which it is known.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import qmc

from samplerbench.core.arrays import Array, Indices

_ROWS = 128  # a power of two, since a member's setting is found by flipping the bits above it


class RandomTimes(NamedTuple):
    times: list[Array]  # for each level, (setting, step, uniform)
    offsets: tuple[int, ...]  # for each member: the bits in which its setting differs from the first's
    halves: list[Indices] | None = None  # if nested, (setting, step): the shorter step that holds the time

    def choose(self, families: int, rng: np.random.Generator) -> Indices:
        """A setting for each chain. Each is uniform over the table."""
        first = rng.integers(len(self.times[0]), size=families)
        return np.concatenate([first ^ offset for offset in self.offsets])


def _ranks(columns: int) -> Indices:
    """Each column holds every point of a grid once, so smooth means are right to 1/rows²."""
    return qmc.Sobol(columns, seed=0).random(_ROWS).argsort(axis=0).argsort(axis=0)


def mirrored_times(counts: list[int], uniforms: int) -> RandomTimes:
    """Half of the members take 1 − u. A long step takes the uniforms of the first short one."""
    times = (_ranks(counts[-1] * uniforms) + 0.25).reshape(_ROWS, counts[-1], uniforms) / _ROWS
    finest = np.concatenate([times, 1 - times])
    return RandomTimes([finest[:, :: counts[-1] // count] for count in counts], (0, 0, _ROWS, _ROWS))


def nested_times(counts: list[int]) -> RandomTimes:
    """A long step takes the very instant of one of its two halves, and another member takes the other.

    Their mean error is then that of the two halves, whether or not the gradient is linear.
    """
    ranks = np.tile(_ranks(sum(counts)), (4, 1))
    finest, *coins = np.hsplit(ranks, np.cumsum(counts[::-1])[:-1])
    member = np.repeat(np.arange(4), _ROWS)[:, None]
    times, halves = [(finest + 0.5) / _ROWS], list[Indices]()
    for level, coin in enumerate(coins):
        half = (2 * coin // _ROWS) ^ ((member >> level % 2) & 1)
        instant = np.take_along_axis(times[0], 2 * np.arange(half.shape[1]) + half, axis=1)
        times.insert(0, (half + instant) / 2)
        halves.insert(0, half)
    return RandomTimes([each[:, :, None] for each in times], tuple(_ROWS * np.arange(4)), halves)
