"""ArviZ's netCDF-4: an array for each variable, along the dimensions `chain`, `draw` and its own."""

from collections.abc import Sequence
from functools import partial

import h5py
import numpy as np

from samplerbench.core.arrays import Array, as_floats
from samplerbench.core.errors import Error
from samplerbench.formats import limits
from samplerbench.formats.axes import Axes
from samplerbench.formats.names import listed
from samplerbench.formats.reader import FileContents, ReadRequest
from samplerbench.formats.roles import marks_divergences
from samplerbench.formats.variables import Variable, gather
from samplerbench.formats.weights import find_weights

_LEADING = ("chain", "draw")


def _dimensions(dataset: h5py.Dataset) -> list[str]:
    names = [(axis[0].name or "").rpartition("/")[2] if len(axis) else axis.label for axis in dataset.dims]
    in_group = dataset.parent.name != "/"
    # A posterior that was written without netCDF's dimensions has them in ArviZ's order.
    return [*_LEADING, *names[2:]] if in_group and len(names) >= 2 and not any(names) else names


def _variables(group: h5py.Group) -> dict[str, h5py.Dataset]:
    return {
        name: member
        for name, member in group.items()
        if isinstance(member, h5py.Dataset) and set(_LEADING) <= set(_dimensions(member))
    }


def has_draws(group: h5py.Group) -> bool:
    return bool(_variables(group))


def _axis_order(dataset: h5py.Dataset) -> list[int]:
    leading = [*map(_dimensions(dataset).index, _LEADING)]
    return leading + [axis for axis in range(dataset.ndim) if axis not in leading]


def _labels(dataset: h5py.Dataset, axis: int) -> Sequence[object]:
    """The coordinates along an axis, as ArviZ shows them; positions from 0 where they make no names."""
    length, scales = dataset.shape[axis], dataset.dims[axis]
    if len(scales) and (scale := scales[0]).shape == (length,) and length <= limits.COLUMNS:
        labels = []
        if h5py.check_string_dtype(scale.dtype):
            labels = [label.strip() for label in scale.asstr("utf-8", "replace")[:]]
        elif scale.dtype.kind in "iu":
            labels = [str(label) for label in scale[:]]
        if len(set(labels)) == length and all(label and not set(label) & set(",[]") for label in labels):
            return labels
    return range(length)


def _load(dataset: h5py.Dataset) -> Array:
    limits.require_numbers(dataset.size)
    stored = dataset[()]
    values = as_floats(stored, f"The variable {dataset.name}")
    # What was never written reads as the fill value. HDF5's own default, 0, cannot be told from a draw.
    for fill in (
        dataset.attrs.get("_FillValue"),
        dataset.attrs.get("missing_value"),
        dataset.fillvalue or None,
    ):
        if fill is not None:
            values[np.isin(stored, fill)] = np.nan
    if "scale_factor" in dataset.attrs or "add_offset" in dataset.attrs:
        values = values * dataset.attrs.get("scale_factor", 1.0) + dataset.attrs.get("add_offset", 0.0)
    return values.transpose(_axis_order(dataset))


def read_netcdf(posterior: h5py.Group, statistics: h5py.Group | None, request: ReadRequest) -> FileContents:
    datasets = _variables(posterior)
    if not datasets:
        raise Error(
            f"Its posterior ({listed(posterior) or 'empty'}) has no variable along chain and draw. "
            "Save it with those two dimensions unstacked."
        )
    shapes = {
        name: tuple(each.shape[axis] for axis in _axis_order(each)[:2]) for name, each in datasets.items()
    }
    if len(set(shapes.values())) > 1:
        described = listed(f"{name} {shape}" for name, shape in shapes.items())
        raise Error(f"Its variables differ in their chains and draws: {described}. Save them at one length.")
    shape = next(iter(shapes.values()))

    scalars = (_variables(statistics) if statistics else {}) | datasets
    scalars = {name: dataset for name, dataset in scalars.items() if dataset.ndim == 2}
    weights = find_weights(scalars, lambda name: _load(scalars[name]), request)
    variables = [
        Variable(name, [_labels(dataset, axis) for axis in _axis_order(dataset)[2:]], partial(_load, dataset))
        for name, dataset in datasets.items()
        if name != weights.name
    ]
    values, columns = gather(variables, shape, request)

    # ArviZ names the first two axes of any array chain and draw, so the names may be wrong.
    axes = request.axes or Axes()
    if axes.order[-1] != "dim":
        raise Error(f"--axes {axes} does not fit a netCDF file. Give chain,draw,dim or draw,chain,dim.")
    if axes.chains and shape[0] == 1:
        values = values[0]
    notes = ["group posterior" if posterior.name != "/" else "variables at the root"]
    if request.axes is not None:
        notes.append(f"read as {axes}")
    ours = str(posterior.attrs.get("inference_library")) == "samplerbench"
    contents = FileContents(
        axes.arrange(values), columns, "ArviZ netCDF", notes + weights.notes, labelled=ours
    )
    if weights.logs is not None:
        contents.log_weights = axes.arrange_weights(weights.logs, values.shape)
    if flags := next(filter(marks_divergences, scalars), None):
        divergent = _load(scalars[flags])
        if divergent.shape == shape:
            contents.divergent = axes.arrange_weights(divergent, values.shape) > 0
    return contents
