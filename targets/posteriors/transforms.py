"""Maps from the free scale z onto constrained parameters x, with their Jacobians.

Each is xᵢ = offset + stretch·link(zᵢ), where the offset and the stretch may depend on parameters that come
earlier. The Jacobian is then triangular, and one backward pass carries the gradient from x to z.
"""

from collections.abc import Mapping
from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from samplerbench.core.arrays import Array
from samplerbench.core.compiled import call, compiled, unstack
from samplerbench.core.numerics import exp, log
from samplerbench.core.oracle import Query

_IDENTITY, _EXPONENTIAL, _LOGISTIC = range(3)
_COLUMNS = 6  # of a rule: its coordinate, link, offset's parent, stretch's parent, constant and slope
_NO_PARENT = -1


class Constraint(NamedTuple):
    """The offset is the parameter `offset`, or 0. The stretch is constant + slope × parameter `stretch`."""

    link: int
    offset: str | None = None
    stretch: str | None = None
    constant: float = 1.0
    slope: float = 0.0


REAL = Constraint(_IDENTITY)
POSITIVE = Constraint(_EXPONENTIAL)
FRACTION = Constraint(_LOGISTIC)


def above(name: str) -> Constraint:
    return Constraint(_EXPONENTIAL, offset=name)


def below_complement(name: str) -> Constraint:
    """Between 0 and 1 − `name`."""
    return Constraint(_LOGISTIC, stretch=name, slope=-1.0)


def non_centred(location: str, scale: str) -> Constraint:
    return Constraint(_IDENTITY, offset=location, stretch=scale, constant=0.0, slope=1.0)


def rules_of(constraints: Mapping[str, Constraint]) -> Array:
    """The constraints as numbers for kernels, each after those that it depends on."""
    place = {None: _NO_PARENT} | {name: index for index, name in enumerate(constraints)}
    parents = {name: filter(None, (rule.offset, rule.stretch)) for name, rule in constraints.items()}
    rows = []
    for name in TopologicalSorter(parents).static_order():
        link, offset, stretch, constant, slope = constraints[name]
        rows.append([place[name], link, place[offset], place[stretch], constant, slope])
    return np.array(rows, dtype=np.float64)


@compiled
def _forward(rules: Array, z: Array, x: Array, linked: Array, stretches: Array) -> None:
    """Fill x, and what the backward pass needs, for as many chains as x has columns."""
    active = x.shape[1]
    for k in range(len(rules)):
        i, link, offset, parent = int(rules[k, 0]), rules[k, 1], int(rules[k, 2]), int(rules[k, 3])
        constant, slope = rules[k, 4], rules[k, 5]
        if link == _EXPONENTIAL:
            for c in range(active):
                linked[i, c] = exp(z[i, c])
        elif link == _LOGISTIC:
            for c in range(active):
                linked[i, c] = 1.0 / (1.0 + exp(-z[i, c]))
        else:
            for c in range(active):
                linked[i, c] = z[i, c]
        if parent == _NO_PARENT:
            for c in range(active):
                stretches[i, c] = constant
        else:
            for c in range(active):
                stretches[i, c] = constant + slope * x[parent, c]
        for c in range(active):
            x[i, c] = stretches[i, c] * linked[i, c]
        if offset != _NO_PARENT:
            for c in range(active):
                x[i, c] += x[offset, c]


@compiled
def _subtract_log_jacobian(rules: Array, z: Array, stretches: Array, potential: Array) -> None:
    active = stretches.shape[1]
    for k in range(len(rules)):
        i, link = int(rules[k, 0]), rules[k, 1]
        if link == _EXPONENTIAL:
            for c in range(active):
                potential[c] -= z[i, c]
        elif link == _LOGISTIC:
            for c in range(active):
                potential[c] += abs(z[i, c]) + 2.0 * log(1.0 + exp(-abs(z[i, c])))
        if rules[k, 3] != _NO_PARENT:
            for c in range(active):
                potential[c] -= log(stretches[i, c])


@compiled
def _backward(rules: Array, linked: Array, stretches: Array, natural: Array, gradient: Array) -> None:
    """The gradient in z, Jacobian included, from the `natural` one, which is used up."""
    active = natural.shape[1]
    for k in range(len(rules) - 1, -1, -1):
        i, link, offset, parent = int(rules[k, 0]), rules[k, 1], int(rules[k, 2]), int(rules[k, 3])
        slope = rules[k, 5]
        if offset != _NO_PARENT:
            for c in range(active):
                natural[offset, c] += natural[i, c]
        if parent != _NO_PARENT:
            for c in range(active):
                natural[parent, c] += slope * (natural[i, c] * linked[i, c] - 1.0 / stretches[i, c])
        for c in range(active):
            gradient[i, c] = natural[i, c] * stretches[i, c]
        if link == _EXPONENTIAL:
            for c in range(active):
                gradient[i, c] = gradient[i, c] * linked[i, c] - 1.0
        elif link == _LOGISTIC:
            for c in range(active):
                share = linked[i, c]
                gradient[i, c] = gradient[i, c] * share * (1.0 - share) - (1.0 - 2.0 * share)


@compiled
def free_kernel(parameters: Array, query: Query) -> None:
    """V(x(z)) − log |∂x/∂z|. The parameters are the address of V's kernel, the rules, and V's own."""
    z, dim, active = query.x, query.x.shape[0], query.active
    end = 1 + _COLUMNS * dim
    rules = parameters[1:end].reshape((dim, _COLUMNS))
    x, linked, stretches, natural = unstack(np.empty((4, dim, active)), 4)
    _forward(rules, z, x, linked, stretches)
    inner = Query(x, query.potential, natural, active, query.wants_potential, query.wants_gradient)
    call(int(parameters[0]), (parameters[end:], inner))
    if query.wants_potential:
        _subtract_log_jacobian(rules, z, stretches, query.potential)
    if query.wants_gradient:
        _backward(rules, linked, stretches, natural, query.gradient)


def constrain(rules: Array, z: Array) -> Array:
    """x from z, for points (…, dim)."""
    rows, block = z.reshape(-1, len(rules)), 1024
    result = np.empty(rows.shape)
    for first in range(0, len(rows), block):
        columns = rows[first : first + block].T.copy()
        x, linked, stretches = np.empty((3, *columns.shape))
        _forward(rules, columns, x, linked, stretches)
        result[first : first + block] = x.T
    return result.reshape(z.shape)


@np.errstate(all="ignore")
def unconstrain(rules: Array, x: Array) -> Array:
    """z from x, for points (…, dim). Just those parameters that break their constraint are not finite."""
    z = np.empty(x.shape)
    inverses = {_IDENTITY: np.positive, _EXPONENTIAL: np.log, _LOGISTIC: logit}
    for (i, link, offset, parent), (constant, slope) in zip(
        rules[:, :4].astype(int), rules[:, 4:], strict=True
    ):
        shifted = x[..., i] - (0.0 if offset == _NO_PARENT else x[..., offset])
        stretch = constant + (0.0 if parent == _NO_PARENT else slope * x[..., parent])
        # A stretch that is not positive is the parent's fault.
        z[..., i] = np.where(stretch > 0, inverses[link](shifted / stretch), 0.0)
    return z
