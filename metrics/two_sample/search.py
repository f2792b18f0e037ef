"""Searches for faults that hide in a few coordinates or directions, where estimates over all are blind.

A search reports only what is far beyond chance. So exact draws have no findings, and need not be searched.
"""

import math
from functools import cached_property

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.target import Target
from samplerbench.metrics.estimation.floors import kept_for, kept_for_latest
from samplerbench.metrics.two_sample.components import least_normal_directions
from samplerbench.metrics.two_sample.grids import (
    LEVELS,
    Levels,
    in_cells,
    levels_of,
    on_best_grid,
    pair_tables,
    wrong_pairs,
)
from samplerbench.metrics.two_sample.parities import product_cells, wrong_products
from samplerbench.metrics.two_sample.point_sets import ComparisonSet, comparison_set
from samplerbench.metrics.two_sample.witnesses import Witness

_MOST_DIMENSIONS = 256
_MOST_PAIRS = 4
_TABULATED = 2**21  # points times pairs
_FEWEST_POINTS, _MOST_POINTS = 256, 2**13  # that are tabulated
_COMPARISON_RATIO = 4
_MOST_DIMENSIONS_FINE = 16  # past it, the grid of a pair has 16 × 16 cells for 32 × 32
# A direction that was fitted to n normal points shows a KL of up to about 2·dim/n.
_CHANCE_GAIN = 3.0


def _own_edges(rows: Array) -> Array:
    return np.sort(rows)[:, (LEVELS * rows.shape[1]).astype(int)]


def _summed(parts: list[tuple[Array, Array]], overfit: float = 0.0) -> Witness:
    ours, theirs = (np.sum(side, axis=0) for side in zip(*parts, strict=True))
    return Witness(ours - overfit, theirs)


def _named(sets: list[list[int]]) -> str:
    return ", ".join(f"({', '.join(map(str, rows))})" for rows in sets) + " (counting from 0)"


class SampleSearch:
    """Of one sample. Each search runs when it is first asked for."""

    def __init__(self, points: Array, comparison: ComparisonSet, quantiles: Array | None):
        self.comparison, self.sample = comparison, comparison.nearby(points)
        self._quantiles = quantiles

    @cached_property
    def _edges(self) -> Array:
        if self._quantiles is not None:
            return self.comparison.rescaled(self._quantiles)
        return self.comparison.kept("edges", lambda: _own_edges(self.comparison.columns))

    @cached_property
    def _levels(self) -> tuple[Levels, Levels]:
        theirs = self.comparison.kept("grid levels", lambda: levels_of(self.comparison.columns, self._edges))
        return levels_of(self.sample.columns, self._edges), theirs

    def _in_pairs(self) -> dict[str, Witness]:
        (ours, theirs), dim = self._levels, self.sample.dim
        count = min(max(2 * _TABULATED // dim**2, _FEWEST_POINTS), _MOST_POINTS, self.sample.size)
        bits = 5 if dim <= _MOST_DIMENSIONS_FINE and count >= 4**5 else 4
        tables = self.comparison.kept(
            "pairs", lambda: pair_tables(theirs[:, : _COMPARISON_RATIO * count].copy(), bits)
        )
        if not (pairs := wrong_pairs(pair_tables(ours[:, :count].copy(), bits), tables, dim, _MOST_PAIRS)):
            return {}
        parts = [on_best_grid(ours[rows], theirs[rows])[1:] for rows in pairs]
        return {f"grids on the columns {_named(pairs)}": _summed(parts)}

    def _in_products(self) -> dict[str, Witness]:
        ours, theirs = self._levels
        if not (
            products := wrong_products(ours[:, :_MOST_POINTS], theirs[:, : _COMPARISON_RATIO * _MOST_POINTS])
        ):
            return {}
        ratios = in_cells(product_cells(ours, products), product_cells(theirs, products))
        return {f"the product of signs in the columns {_named(products[:1])}": Witness(*ratios)}

    @cached_property
    def _along_directions(self) -> tuple[Array, list[tuple[Array, Array]]]:
        """Unit rows along which the sample is far from normal and from the target, and the log ratios."""
        sample, kept, parts = self.sample, [], []
        # With more points, the estimators have all the independent components already.
        if sample.has_covariance and not sample.has_components:
            chance = _CHANCE_GAIN * sample.dim / sample.size
            rows = least_normal_directions(sample.whitening @ sample.centred, chance) @ sample.whitening
            rows /= np.linalg.norm(rows, axis=1, keepdims=True)
            for row in rows[:, None]:
                theirs = row @ self.comparison.columns
                edges = _own_edges(theirs)
                gain, *ratios = on_best_grid(levels_of(row @ sample.columns, edges), levels_of(theirs, edges))
                if gain > chance:
                    kept.append(row[0])
                    parts.append((ratios[0], ratios[1]))
        return np.reshape(kept, (-1, sample.dim)), parts

    @property
    def directions(self) -> Array:
        return self._along_directions[0]

    @cached_property
    def witnesses(self) -> dict[str, Witness]:
        """Log ratios in which no point was used to fit its own value."""
        if self.sample.dim > _MOST_DIMENSIONS:
            return {}
        found = self._in_pairs() | self._in_products()
        if parts := self._along_directions[1]:
            overfit = len(parts) * self.sample.dim / self.sample.size
            found["directions that are far from normal"] = _summed(parts, overfit)
        # The target's draws cannot vouch for a ratio so large that few of them lie where it holds.
        most = math.log(self.comparison.size / 16)
        return {
            name: Witness(each.sample.clip(max=most), each.comparison.clip(max=most))
            for name, each in found.items()
        }


def search(points: Array, target: Target, seed: int) -> SampleSearch:
    def begin() -> SampleSearch:
        exact = "quantiles" in target.offers and target.dim <= _MOST_DIMENSIONS
        quantiles = kept_for(target, "quantiles", lambda: target.truth.quantiles(LEVELS)) if exact else None
        return SampleSearch(points, comparison_set(target, len(points), seed), quantiles)

    return kept_for_latest(target, SampleSearch, points, seed, begin)
