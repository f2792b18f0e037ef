"""What a reader of one format is asked, and what it answers.

A reader's messages call the file "it": `read_draws` puts the path before them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from samplerbench.core.arrays import Array, Indices, Mask
from samplerbench.core.errors import Error
from samplerbench.formats.axes import Axes
from samplerbench.formats.columns import Columns, choose_columns, match_columns

NO_WEIGHTS = "none"
SEPARATORS = {"semicolon": ";", "tab": "\t", "bar": "|", "comma": ",", "space": " "}
ZARR_MARKS = ("zarr.json", ".zgroup", ".zarray")  # the files by which a folder or an archive is a Zarr store


def zarr_refusal() -> Error:
    return Error(
        "It is a Zarr store. Convert it to netCDF with "
        "xarray.open_datatree(PATH, engine='zarr').to_netcdf('draws.nc')."
    )


@dataclass(frozen=True)
class ReadRequest:
    columns: tuple[str, ...] | None = None
    like: Columns | None = None  # the columns of an earlier file, which these must match
    axes: Axes | None = None
    dim: int | None = None  # the dimension that the caller expects, which settles some ambiguous shapes
    weights: str | None = None  # a column's name, its position from 0, or NO_WEIGHTS
    burn: int | None = None
    separator: str | None = None  # of a text table, where it is not to be sniffed

    def choose(self, names: Sequence[str], named: bool = True) -> Columns:
        if self.like is not None:
            return match_columns(names, named, self.like)
        return choose_columns(names, named, self.columns)

    @property
    def stored_dim(self) -> int | None:
        """The number of columns that the file should hold, where that is known."""
        if self.like is not None:
            return None if self.like.asked else len(self.like.chosen)
        return self.dim if self.columns is None else None


def _chain_and_draw(chain: int, draw: int) -> str:
    return f"chain {chain + 1:,}, draw {draw + 1:,}"


@dataclass
class FileContents:
    values: Array  # (chain, draw, chosen column); may hold NaN, which matters only after the burn-in
    columns: Columns
    kind: str  # the format
    notes: list[str] = field(default_factory=list)  # each choice that the reader made
    log_weights: Array | None = None  # (chain, draw)
    labelled: bool = True  # whether the file itself says which draw belongs to which chain
    independent: bool = True  # False where the chains interact
    place: Callable[[int, int], str] = _chain_and_draw  # where in the file a draw stands
    lengths: Indices | None = None  # of the chains, if some may be padded at their ends
    divergent: Mask | None = None  # (chain, draw)
