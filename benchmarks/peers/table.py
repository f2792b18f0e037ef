"""The stored timings as Markdown."""

import platform
from importlib.metadata import version

import numpy as np
import pandas as pd

from benchmarks.peers.cells import ALGORITHMS, TARGETS
from samplerbench.studies.provenance import environment

_MARKS = {"BlackJAX": "B", "NumPyro": "P", "plain JAX": "J", "NumPy": "N"}


def _markdown(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _mean(ratios):
    return f"{np.exp(np.log(ratios).mean()):.1f}"


def _entry(cell):
    ratio = f"{cell.ratio:.1f}" if cell.ratio < 9.95 else f"{cell.ratio:.0f}"
    return f"{f'**{ratio}**' if cell.ratio < cell.goal else ratio} {_MARKS[cell.peer]}"


def cells_table(cells: pd.DataFrame):
    sizes = sorted(set(zip(cells.chains, cells.dim, strict=True)))
    entries = {(c.algorithm, c.target, c.chains, c.dim): _entry(c) for c in cells.itertuples()}
    rows = [
        [algorithm, target, *(entries.get((algorithm, target, *size), "") for size in sizes), _mean(ratios)]
        for algorithm in ALGORITHMS
        for target in TARGETS
        if len(ratios := cells.ratio[(cells.algorithm == algorithm) & (cells.target == target)])
    ]
    rows.append(
        [
            "Mean",
            "",
            *map(_mean, (group for _, group in cells.groupby(["chains", "dim"]).ratio)),
            _mean(cells.ratio),
        ]
    )
    versions = ", ".join(
        f"{name} {version(name)}" for name in ("Numba", "NumPy", "JAX", "BlackJAX", "NumPyro")
    )
    hardware = "{cores} cores, {processor}, {memory_gib:.0f} GiB".format_map(environment()["machine"])
    compiling = cells.groupby("algorithm", sort=False).jax_first_call.median()
    return "\n\n".join(
        [
            f"{hardware}; Python {platform.python_version()}, {versions}.",
            f"The geometric mean of {len(cells)} cells is **{_mean(cells.ratio)} times** the fastest peer. "
            f"{(cells.ratio < cells.goal).sum()} cells, in bold, miss their goal. "
            "The letter is the fastest peer: "
            f"{', '.join(f'{mark} {name}' for name, mark in _MARKS.items())}.",
            _markdown(
                ["Method", "Target", *(f"{chains:,} × {dim:,}" for chains, dim in sizes), "Mean"], rows
            ),
            "Median seconds in which JAX traces and compiles a cell, in every process: "
            f"{', '.join(f'{name} {seconds:.1f}' for name, seconds in compiling.items())}.",
        ]
    )


def goals_table(goals: pd.DataFrame):
    rows = [
        [what, "; ".join(f"{row.case}: {row.value:.2f}" for row in group.itertuples()), group.goal.iloc[0]]
        for what, group in goals.fillna("").groupby("what", sort=False)
    ]
    return _markdown(["Quantity", "Measured", "Goal"], rows)
