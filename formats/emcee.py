"""emcee's HDF5 backend: a group with the array `chain`, (step, walker, dim)."""

import math

import h5py
import numpy as np

from samplerbench.core.arrays import as_count, as_floats
from samplerbench.core.errors import Error
from samplerbench.formats import limits
from samplerbench.formats.axes import Axes, refuse_other_axes
from samplerbench.formats.names import counted, default_names
from samplerbench.formats.reader import FileContents, ReadRequest

_AXES = Axes(("draw", "chain", "dim"))


def is_emcee_run(group: h5py.Group) -> bool:
    chain = group.get("chain")
    return "iteration" in group.attrs and isinstance(chain, h5py.Dataset) and chain.ndim == 3


def read_emcee(group: h5py.Group, request: ReadRequest) -> FileContents:
    refuse_other_axes(request.axes, _AXES)
    chain = group["chain"]
    # emcee makes room for a whole run at its start, so an interrupted one ends in zeros.
    steps = as_count(np.asarray(group.attrs["iteration"]).item(), "Its attribute 'iteration'", least=0)
    if steps > len(chain):
        raise Error(f"It counts {steps:,} steps but holds {len(chain):,}, so it is damaged. Save it again.")
    limits.require_within(chain.shape[2], limits.COLUMNS, "columns")
    limits.require_numbers(steps * math.prod(chain.shape[1:]))
    columns = request.choose(default_names(chain.shape[2]), named=False)
    values = _AXES.arrange(as_floats(chain[:steps], "Its chain"))[:, :, list(columns.chosen)]
    notes = ["each walker is a chain"]
    if steps < len(chain):
        notes.append(f"{counted(len(chain) - steps, 'unwritten step')} left out")
    return FileContents(values, columns, "emcee HDF5", notes, independent=False)
