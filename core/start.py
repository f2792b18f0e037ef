"""Where chains start."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from samplerbench.core.arrays import Array, as_floats
from samplerbench.core.errors import Error, unknown
from samplerbench.core.normal_law import FreeLaw
from samplerbench.core.target import NormalLaw, Target

Start = ArrayLike | NormalLaw | Mapping[str, ArrayLike] | Literal["target"] | None


def _each_coordinate(value: object, dim: int, what: str) -> Array:
    array = as_floats(value, what)
    if array.shape not in ((), (dim,)) or not np.isfinite(array).all():
        raise Error(f"{what} must be one finite number, or {dim} of them, not {value!r}.")
    return array


def _normal_points(law: Mapping[str, object], shape: tuple[int, int], seed: int) -> Array:
    for key in law:
        if key not in NormalLaw._fields:
            raise unknown("key of start", key, NormalLaw._fields)
    mean = _each_coordinate(law.get("mean", 0.0), shape[1], "The start's mean")
    variance = _each_coordinate(law.get("variance", 1.0), shape[1], "The start's variance")
    if (variance < 0).any():
        raise Error(f"The start's variance must not be negative, but is {variance}.")
    points = np.random.default_rng(seed).standard_normal(shape)
    points *= np.sqrt(variance)
    points += mean
    return points


def _given_points(start: object, chains: int, dim: int) -> Array:
    points = as_floats(start, "start")
    if dim == 1 and points.shape == (chains,):
        points = points[:, None]
    if points.shape not in ((), (dim,), (1, dim), (chains, dim)):
        raise Error(
            f"start has shape {points.shape}. "
            f"Give one point, ({dim},), or one for each chain, ({chains}, {dim})."
        )
    points = np.broadcast_to(points, (chains, dim))
    if not (finite := np.isfinite(points).all(axis=1)).all():
        raise Error(f"The start of chain {finite.argmin()} holds NaN or inf. Give finite points.")
    return points


def free_start(x: Array, target: Target) -> Array:
    """Starting points on the free scale."""
    z = target.to_free(x)
    if z is not x and not (inside := np.isfinite(z)).all():
        chain, column = np.unravel_index(inside.argmin(), z.shape)
        name = target.names[column] if target.names else f"coordinate {column}"
        known = inside[chain].any() or target.dim == 1  # a model may say only that the point is outside
        place = f"{name} = {x[chain, column]:g}" if known else np.array2string(x[chain], threshold=8)
        raise Error(
            f"Chain {chain} starts at {place}, outside the support of {target.spec}. "
            "Starts are on the natural scale: give points inside the support, or use the default start."
        )
    return z


def start_points(start: Start, target: Target, chains: int, seed: int) -> Array:
    """(chains, dim): given points, a normal law, "target" for exact draws, or the target's default.

    The points are on the natural scale, and so is any start but a `FreeLaw`.
    """
    start = target.start if start is None else start
    if isinstance(start, str):
        if start != "target":
            raise Error(f'start={start!r} is not known. Give points, a mean and variance, or "target".')
        return target.draw(chains, seed)
    if isinstance(start, FreeLaw):
        return target.to_natural(_normal_points(start._asdict(), (chains, target.free.dim), seed))
    if isinstance(start, NormalLaw):
        start = start._asdict()
    if isinstance(start, Mapping):
        return _normal_points(start, (chains, target.dim), seed)
    return _given_points(start, chains, target.dim)
