"""posteriordb's reference draws: a JSON list of chains, each of which maps a column's name to its draws."""

import json
from typing import IO

import numpy as np

from samplerbench.core.errors import Error
from samplerbench.core.resources import require_memory
from samplerbench.formats import limits
from samplerbench.formats.axes import Axes, refuse_other_axes
from samplerbench.formats.names import counted, listed
from samplerbench.formats.reader import FileContents, ReadRequest
from samplerbench.formats.weights import find_weights


def _parse(file: IO[bytes], size: int) -> list[dict[str, list[object]]]:
    limits.require_within(size, limits.JSON_BYTES, "bytes of JSON")
    require_memory(size, f"Reading {size:,} bytes of JSON", limits.REMEDY)
    try:
        chains = json.loads(file.read(size), parse_int=float)
    except (ValueError, RecursionError) as error:
        raise Error(f"It is JSON that is cut off or damaged ({error}). Save it again.") from None
    if not (
        isinstance(chains, list)
        and chains
        and all(isinstance(chain, dict) and chain for chain in chains)
        and all(isinstance(draws, list) for chain in chains for draws in chain.values())
    ):
        raise Error(
            'It is JSON, but not a list of chains such as [{"mu": [0.1, 0.2]}]. '
            "posteriordb keeps its draws in reference_posteriors/draws/draws."
        )
    return chains


def read_posteriordb(file: IO[bytes], size: int, request: ReadRequest) -> FileContents:
    refuse_other_axes(request.axes, Axes())
    chains = _parse(file, size)
    length = len(next(iter(chains[0].values())))
    for number, chain in enumerate(chains, 1):
        if differing := chain.keys() ^ chains[0].keys():
            raise Error(
                f"Only one of chains 1 and {number} has {listed(sorted(differing))}. Save the same columns."
            )

    def load(name: str) -> np.ndarray:
        for number, chain in enumerate(chains, 1):
            if len(draws := chain[name]) != length:
                raise Error(
                    f"Chain {number} has {counted(len(draws), 'draw')} of {name}, not {length:,}. "
                    "Give chains of one length."
                )
            if set(map(type, draws)) - {float}:
                at = next(at for at, value in enumerate(draws) if not isinstance(value, float))
                raise Error(
                    f"Chain {number}, draw {at + 1:,}, column {name}: {json.dumps(draws[at])[:40]} is not a "
                    "number. Correct it, or choose other columns with --columns."
                )
        return np.array([chain[name] for chain in chains], dtype=np.float64)

    weights = find_weights(chains[0], load, request)
    names = [name for name in chains[0] if name != weights.name]
    columns = request.choose(names)
    values = np.stack([load(names[position]) for position in columns.chosen], axis=-1)
    return FileContents(values, columns, "posteriordb", weights.notes, weights.logs)
