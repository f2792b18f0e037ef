"""Draws as ArviZ holds them: an array for each variable, along `chain`, `draw` and its own dimensions."""

import io
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from samplerbench.core.arrays import Array, Mask
from samplerbench.core.errors import Error
from samplerbench.core.extras import require_libraries
from samplerbench.formats.names import default_names, element_names, split_name


class ArvizLayout(NamedTuple):
    variables: dict[str, tuple[list[str], Array]]  # each with the names of its dimensions
    coordinates: dict[str, np.ndarray]


def _arrays(names: Sequence[str]) -> Iterator[tuple[str, list[list[str]]]]:
    """Each variable with the labels along its axes. Columns that fill no array stand alone."""
    runs = [(variable, list(run)) for variable, run in groupby(names, lambda name: split_name(name)[0])]
    variables = [variable for variable, _ in runs]
    for variable, run in runs:
        indices = [split_name(name)[1] for name in run]
        labels = [list(dict.fromkeys(axis)) for axis in zip(*indices, strict=False)]
        if (not labels or variables.count(variable) == 1) and element_names(variable, labels) == run:
            yield variable, labels
        else:
            yield from ((name, []) for name in run)


def layout_of(draws: Array, names: Sequence[str] | None) -> ArvizLayout:
    layout, first = ArvizLayout({}, {"chain": np.arange(len(draws)), "draw": np.arange(draws.shape[1])}), 0
    for variable, labels in _arrays(names or default_names(draws.shape[2])):
        if variable in ("chain", "draw") or "/" in variable:
            raise Error(f"ArviZ cannot hold a variable named {variable!r}. Rename that coordinate.")
        own = {f"{variable}_dim_{k}": np.array(axis) for k, axis in enumerate(labels)}
        for dimension, axis in own.items():
            layout.coordinates[dimension] = axis.astype(int) if np.char.isdecimal(axis).all() else axis
        shape = [len(axis) for axis in labels]
        stop = first + int(np.prod(shape))
        values = draws[..., first:stop].reshape(*draws.shape[:2], *shape)
        layout.variables[variable], first = (["chain", "draw", *own], values), stop
    return layout


def write_netcdf(file: io.BytesIO, draws: Array, names: Sequence[str] | None) -> None:
    """netCDF-4 is HDF5 with dimension scales, so this needs no extra."""
    import h5py

    layout = layout_of(draws, names)
    with h5py.File(file, "w", track_order=True) as root:
        posterior = root.create_group("posterior", track_order=True)
        posterior.attrs["inference_library"] = "samplerbench"
        for dimension, labels in layout.coordinates.items():
            posterior[dimension] = labels.astype(h5py.string_dtype()) if labels.dtype.kind == "U" else labels
            posterior[dimension].make_scale(dimension)
        for variable, (dimensions, values) in layout.variables.items():
            posterior[variable] = values
            for axis, dimension in zip(posterior[variable].dims, dimensions, strict=True):
                axis.attach_scale(posterior[dimension])


def inference_data(
    draws: Array, names: Sequence[str] | None, attributes: dict[str, Any], divergent: Mask | None = None
) -> Any:
    require_libraries(["arviz"], "to_arviz")
    import arviz
    import xarray

    groups = {"posterior": xarray.Dataset(*layout_of(draws, names), attrs=attributes)}
    if divergent is not None:
        places = {axis: groups["posterior"][axis] for axis in ("chain", "draw")}
        groups["sample_stats"] = xarray.Dataset({"diverging": (list(places), divergent)}, places)
    return (
        arviz.InferenceData(**groups)
        if arviz.__version__.startswith("0.")
        else xarray.DataTree.from_dict(groups)
    )
