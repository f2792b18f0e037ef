"""Quadrature rules, as (nodes, weights)."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.special import roots_hermitenorm, roots_legendre

from samplerbench.core.arrays import Array

Rule = tuple[Array, Array]

NORMAL_REACH = 8.5  # a normal has 2e-17 of its mass further out


@cache
def uniform_rule(nodes: int) -> Rule:
    x, w = roots_legendre(nodes)
    return (x + 1) / 2, w / 2


@cache
def hermite_rule(nodes: int) -> Rule:
    x, w = roots_hermitenorm(nodes)
    return x, w / w.sum()


def normal_rule(frequency: float, spare: int) -> Rule:
    """For functions of a standard normal that oscillate no faster than this."""
    gauss = math.ceil(spare + frequency + 0.45 * frequency**2)
    even = math.ceil(NORMAL_REACH / math.pi * (frequency + 7)) + spare
    if gauss <= even:
        return hermite_rule(gauss)
    x = np.linspace(-NORMAL_REACH, NORMAL_REACH, even)
    w = np.exp(-x * x / 2)
    return x, w / w.sum()


def panel_rule(breaks: Array, nodes: int) -> Rule:
    """Gauss–Legendre between each two breaks of the last axis."""
    x, w = uniform_rule(nodes)
    widths, shape = np.diff(breaks)[..., None], (*breaks.shape[:-1], -1)
    return (breaks[..., :-1, None] + widths * x).reshape(shape), (widths * w).reshape(shape)


def product_rule(rules: Sequence[Rule]) -> Rule:
    """Nodes are rows. Those of negligible weight are left out."""
    nodes, weights = np.empty((1, 0)), np.ones(1)
    for x, w in rules:
        rows, columns = np.nonzero(np.outer(weights, w) > 1e-16)
        nodes, weights = np.column_stack([nodes[rows], x[columns]]), weights[rows] * w[columns]
    return nodes, weights / weights.sum()
