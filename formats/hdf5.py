"""HDF5, in which both ArviZ and emcee store draws."""

from pathlib import Path

import h5py

from samplerbench.core.errors import Error
from samplerbench.formats.emcee import is_emcee_run, read_emcee
from samplerbench.formats.names import listed
from samplerbench.formats.netcdf import has_draws, read_netcdf
from samplerbench.formats.reader import FileContents, ReadRequest


def _read(file: h5py.File, request: ReadRequest) -> FileContents:
    groups = {name: member for name, member in file.items() if isinstance(member, h5py.Group)}
    if "posterior" in groups:
        return read_netcdf(groups["posterior"], groups.get("sample_stats"), request)
    runs = [name for name, group in groups.items() if is_emcee_run(group)]
    if len(runs) > 1:
        raise Error(f"It holds several emcee runs: {listed(runs)}. Copy one to a file of its own.")
    if runs:
        return read_emcee(groups[runs[0]], request)
    if has_draws(file):
        return read_netcdf(file, None, request)
    held = f"Its groups are {listed(groups, 30)}" if groups else f"It holds {listed(file) or 'nothing'}"
    raise Error(
        f"It has no group 'posterior', no emcee run, and no variables along chain and draw. {held}. "
        "Save the draws as the group 'posterior', or as .npy."
    )


def read_hdf5(path: Path, request: ReadRequest) -> FileContents:
    try:
        with h5py.File(path, "r") as file:
            return _read(file, request)
    except BlockingIOError:
        raise Error(
            "Another program has it open for writing. Wait for that to end, or read a copy."
        ) from None
    except (OSError, KeyError, RuntimeError) as error:  # h5py raises all three for a damaged file
        raise Error(f"It is an HDF5 file that is cut off or damaged ({error}). Save it again.") from None
