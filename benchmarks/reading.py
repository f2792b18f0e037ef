"""Times `read_draws` on each format, beside the plain library call that checks nothing.

python benchmarks/reading.py [CHAINS DRAWS DIM]
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import samplerbench as sb
from samplerbench.formats.writing import write_draws

PEERS: dict[str, Callable[[Path], object]] = {
    ".npy": np.load,
    ".npz": lambda path: np.load(path)["draws"],
    ".parquet": pd.read_parquet,
    ".csv": pd.read_csv,
}


def timed(work: Callable[[], object]) -> str:
    """The best wall and processor seconds of two runs."""
    runs = []
    for _ in range(2):
        wall, processor = time.perf_counter(), time.process_time()
        work()
        runs.append((time.perf_counter() - wall, time.process_time() - processor))
    wall, processor = np.min(runs, axis=0)
    return f"{wall:.2f} s ({processor:.2f} s CPU)"


def main() -> None:
    shape = tuple(map(int, sys.argv[1:])) or (4, 250_000, 10)
    draws = np.random.default_rng(0).normal(size=shape)
    print(f"Draws of shape {shape}\n\n| Format | `read_draws` | NumPy or pandas |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for suffix, peer in PEERS.items():
            path = Path(folder, f"draws{suffix}")
            write_draws(path, draws)
            print(f"| {suffix} | {timed(partial(sb.read_draws, path))} | {timed(partial(peer, path))} |")


if __name__ == "__main__":
    main()
