"""Checks on the draws and weights that users supply."""

from os import PathLike

import numpy as np

from samplerbench.core.arrays import Array, Mask, as_floats
from samplerbench.core.errors import Error
from samplerbench.core.metric import Sample
from samplerbench.core.resources import require_memory

FEWEST_DRAWS = 32
MOST_NUMBERS = 10**9
MOST_DIMENSIONS = 10_000
_LARGEST_VALUE = 1e100  # sums of squares stay finite


def _as_chains(values: Array, what: str) -> Array:
    if values.ndim not in (1, 2, 3):
        raise Error(f"{what} have shape {values.shape}. Give (n, dim), or (chain, draw, dim).")
    chains = values[None, :, None] if values.ndim == 1 else values[None] if values.ndim == 2 else values
    count, dim = chains.shape[0] * chains.shape[1], chains.shape[2]
    if count < FEWEST_DRAWS or dim == 0:
        raise Error(
            f"{what} have shape {values.shape}: too few draws to score. "
            f"Give at least {FEWEST_DRAWS}, as rows: (n, dim), or (chain, draw, dim)."
        )
    if chains.size > MOST_NUMBERS or dim > MOST_DIMENSIONS:
        raise Error(
            f"{what} have shape {values.shape}, past the limit of {MOST_NUMBERS:,} numbers and "
            f"{MOST_DIMENSIONS:,} dimensions. Thin them, or choose columns."
        )
    require_memory(4.0 * chains.size, f"Scoring draws of shape {values.shape}", "Thin them first.")
    return chains


def _normalised(log_weights: object, shape: tuple[int, ...]) -> tuple[Array | None, Mask]:
    """The weights, or None where all are equal, and which draws are in the sample at all."""
    logs = as_floats(log_weights, "log_weights")
    if logs.shape not in (shape, (shape[0] * shape[1],), shape[:1]):
        raise Error(f"log_weights has shape {logs.shape}. Give one for each draw, {shape}, or each chain.")
    logs = np.broadcast_to(logs.reshape(shape[0], -1), shape)
    if not (valid := logs < np.inf).all():
        raise Error(
            f"log_weights holds {logs.flat[valid.argmin()]} at row {valid.argmin()} (counting from 0). "
            "Give finite values, or -inf for a weight of zero."
        )
    if logs.max() == -np.inf:
        raise Error("Every weight is zero, so there are no draws to score. Give a finite log weight.")
    weights = np.exp(logs - logs.max())
    return None if (weights == 1).all() else weights / weights.sum(), logs > -np.inf


def make_sample(
    draws: object, log_weights: object = None, independent: bool = True, *, what: str = "The draws"
) -> Sample:
    """A checked sample from (n, dim) or (chain, draw, dim) numbers, or from an object with `.values`.

    (n, dim) is read as one chain, whose autocorrelation is measured. (n, 1, dim) is n chains.
    """
    if log_weights is None:
        log_weights = getattr(draws, "log_weights", None)
    if isinstance(draws, dict | str | PathLike):
        raise Error(
            f"{what} are a {type(draws).__name__}, not an array. Read a file with sb.read_draws, "
            "and stack separate variables as columns."
        )
    if np.ma.is_masked(draws):  # as an array it would show whatever lies under the mask
        raise Error(f"{what} have masked entries. Remove the rows that hold them.")
    chains = _as_chains(as_floats(getattr(draws, "values", draws), what), what)
    weights = None
    if log_weights is not None:
        weights, present = _normalised(log_weights, chains.shape[:2])
        if not present.all():  # a point of zero weight may be anywhere, even at NaN
            chains = np.where(present[..., None], chains, chains[present][0])
    if not (valid := np.abs(chains) <= _LARGEST_VALUE).all():
        chain, row, column = np.unravel_index(valid.argmin(), valid.shape)
        place = f"row {chain + row}" if 1 in chains.shape[:2] else f"chain {chain}, row {row}"
        raise Error(
            f"{what} hold {chains[chain, row, column]} at {place}, column {column} (counting from 0). "
            f"Only finite values up to {_LARGEST_VALUE:g} can be scored: find out why the sampler diverged."
        )
    return Sample(chains, weights, independent and getattr(draws, "independent", True))
