"""The trusted draws that a user's target may come with."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np

from samplerbench.core.arrays import Array, as_floats
from samplerbench.core.errors import Error
from samplerbench.core.files import user_path
from samplerbench.formats.draws import order_for, read_draws

_WHAT = "The reference draws"


def reference_chains(reference: Any, dim: int, names: Sequence[str] | None) -> Array:
    """(chain, draw, dim) from an array or frame, one or more files, or what `read_draws` returns."""
    given = reference if isinstance(reference, list | tuple) else [reference]
    if given and all(isinstance(each, str | PathLike) for each in given):
        reference = read_draws(*map(user_path, given), dim=dim)
    if getattr(reference, "log_weights", None) is not None:
        raise Error(f"{_WHAT} have weights, which cannot be used here. Resample them first.")
    values = as_floats(getattr(reference, "values", reference), _WHAT)
    chains = values[None, :, None] if values.ndim == 1 else values[None] if values.ndim == 2 else values
    if chains.ndim != 3 or chains.shape[2] != dim or not chains.size:
        raise Error(f"{_WHAT} have shape {values.shape}. Give (n, {dim}), or (chain, draw, {dim}).")
    if not (finite := np.isfinite(chains).all(axis=2)).all():
        raise Error(f"{_WHAT} hold NaN or inf in row {finite.argmin()} (counting from 0). Give finite draws.")
    columns = [str(name) for name in getattr(reference, "names", getattr(reference, "columns", []))]
    return np.array(chains[..., order_for(columns, names)], order="C")
