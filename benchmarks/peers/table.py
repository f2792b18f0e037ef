"""The stored timings as Markdown."""

import platform
from importlib.metadata import version

import numpy as np
import pandas as pd

from benchmarks.peers.cells import ALGORITHMS, TARGETS
from samplerbench.studies.provenance import environment

_LEAST_RATIO, _MOST_OVER_PRODUCTS = 3, 1.25
_AUTHORS = {"built-in": "Ours", "user": "A user's"}
_MARKS = {"BlackJAX": "B", "NumPyro": "P", "plain JAX": "J", "NumPy": "N"}


def _markdown(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _mean(ratios, digits=1):
    return f"{np.exp(np.log(ratios).mean()):.{digits}f}"


def _ratio(ratio):
    return f"{ratio:.1f}" if ratio < 9.95 else f"{ratio:.0f}"


def _method(cell):
    return cell.algorithm if cell.author == "built-in" else f"a user's {cell.algorithm}"


def _where(cell):
    return f"{_method(cell)}, {cell.target}, {cell.chains:,} × {cell.dim:,}"


def _beside_peer(cell):
    ratio = _ratio(cell.ratio)
    return f"{f'**{ratio}**' if cell.ratio < _LEAST_RATIO else ratio} {_MARKS[cell.peer]}"


def _beside_products(cell):
    over = f"{cell.over_products:.2f}"
    entry = f"**{over}**" if cell.over_products > _MOST_OVER_PRODUCTS else over
    return entry if np.isnan(cell.numpy) else f"{entry} ({_ratio(cell.over_us)})"


def _grid(cells, entry):
    sizes = sorted(set(zip(cells.chains, cells.dim, strict=True)))
    rows = {}
    for cell in sorted(
        cells.itertuples(),
        key=lambda c: (c.author, ALGORITHMS.index(c.algorithm), [*TARGETS].index(c.target)),
    ):
        rows.setdefault((_method(cell), cell.target), {})[cell.chains, cell.dim] = entry(cell)
    return _markdown(
        ["Method", "Target", *(f"{chains:,} × {dim:,}" for chains, dim in sizes)],
        [[*row, *(entries.get(size, "") for size in sizes)] for row, entries in rows.items()],
    )


def _against_peers(cells):
    summary = [
        [
            _AUTHORS[author],
            str(len(group)),
            f"**{_mean(group.ratio)}**",
            f"{group.ratio.min():.1f} ({_where(group.loc[group.ratio.idxmin()])})",
            str((group.ratio < _LEAST_RATIO).sum()),
        ]
        for author, group in cells.groupby("author")
    ]
    return [
        "### Where no matrix product dominates",
        "A ratio is the fastest peer's time over ours.",
        _markdown(["Samplers", "Cells", "Geometric mean", "Least", f"Under {_LEAST_RATIO}"], summary),
        f"Columns are chains × dimension. A ratio under {_LEAST_RATIO} is in bold. "
        "The letter is the fastest peer: "
        f"{', '.join(f'{mark} {name}' for name, mark in _MARKS.items())}.",
        _grid(cells, _beside_peer),
    ]


def _against_products(cells):
    cells = cells.assign(over_products=cells.ours / cells.products, over_us=cells.numpy / cells.ours)
    summary = [
        [
            _AUTHORS[author],
            str(len(group)),
            f"**{_mean(group.over_products, 2)}**",
            f"{group.over_products.max():.2f} ({_where(group.loc[group.over_products.idxmax()])})",
            str((group.over_products > _MOST_OVER_PRODUCTS).sum()),
            f"{(group.over_us < 1).sum()} (the least lead is {group.over_us.min():.2f})",
        ]
        for author, group in cells.groupby("author")
    ]
    header = ["Samplers", "Cells", "Geometric mean", "Most", f"Over {_MOST_OVER_PRODUCTS}", "Behind NumPy"]
    return [
        "### Where matrix products dominate",
        "A ratio is our time over that of the bare products in NumPy's BLAS. "
        f"Here less is better, and a ratio over {_MOST_OVER_PRODUCTS} is in bold.",
        _markdown(header, summary),
        "In brackets is our lead: NumPy's time for the whole method over ours. NumPy has no NUTS.",
        _grid(cells, _beside_products),
    ]


def cells_table(cells: pd.DataFrame):
    versions = ", ".join(
        f"{name} {version(name)}" for name in ("llvmlite", "NumPy", "JAX", "BlackJAX", "NumPyro")
    )
    hardware = "{cores} cores, {processor}, {memory_gib:.0f} GiB".format_map(environment()["machine"])
    parts = [f"{hardware}; Python {platform.python_version()}, {versions}."]
    for of_products, group in cells.groupby(cells.products.notna()):
        parts += (_against_products if of_products else _against_peers)(group)
    return "\n\n".join(parts)


def goals_table(goals: pd.DataFrame):
    rows = [
        [
            what,
            "; ".join(f"{row.case}: {row.value:.3g}" for row in group.itertuples()),
            str(group.goal.iloc[0]),
        ]
        for what, group in goals.fillna("").groupby("what", sort=False)
    ]
    return "### Threads, growth and compilation\n\n" + _markdown(["Quantity", "Measured", "Goal"], rows)
