"""Times `read_draws` beside the plain library call, which checks nothing.

python benchmarks/reading.py [ROUNDS]
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import samplerbench as sb
from samplerbench.formats.writing import write_draws

SHAPES = [(1, 1000, 10), (4, 1000, 100), (4, 100_000, 10), (1, 200, 10_000)]
PEERS: dict[str, Callable[[Path], object]] = {
    "CSV": pd.read_csv,
    "CSV without labels": pd.read_csv,
    "CmdStan": partial(pd.read_csv, comment="#"),
    "Parquet": pd.read_parquet,
    "NumPy": np.load,
}


def files(folder: Path, draws: np.ndarray) -> Iterator[tuple[str, Path]]:
    for kind, suffix in [("CSV", ".csv"), ("Parquet", ".parquet"), ("NumPy", ".npy")]:
        write_draws(path := folder / f"draws{suffix}", draws)
        yield kind, path
    with (folder / "draws.csv").open() as file:
        _, *rows = (line.split(",", 2)[2] for line in file)
    header = ",".join(f"theta.{at + 1}" for at in range(draws.shape[2]))
    (path := folder / "plain.csv").write_text(f"{header}\n{''.join(rows)}")
    yield "CSV without labels", path
    path.write_text(
        f"# stan_version_major = 2\n# num_samples = {len(rows)}\nlp__,{header}\n# Adaptation terminated\n"
        + "".join(f"-7.5,{row}" for row in rows)
        + "# Elapsed Time: 1 seconds\n"
    )
    yield "CmdStan", path


def seconds(read: Callable[[Path], object], path: Path) -> tuple[float, float]:
    wall, processor = time.perf_counter(), time.process_time()
    read(path)
    return time.perf_counter() - wall, time.process_time() - processor


def main() -> None:
    rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 5
    print("| Draws × columns | Format | `read_draws` | pandas or NumPy | Ratio | Ratio of processor time |")
    print("|---|---|---|---|---|---|")
    for chains, length, dim in SHAPES:
        draws = np.random.default_rng(0).normal(size=(chains, length, dim))
        with tempfile.TemporaryDirectory() as folder:
            for kind, path in files(Path(folder), draws):
                if not np.array_equal(sb.read_draws(path).values.ravel(), draws.ravel()):
                    sys.exit(f"{kind} was not read exactly.")
                times = [
                    [seconds(read, path) for read in (sb.read_draws, PEERS[kind])] for _ in range(rounds)
                ]
                ours, theirs = np.min(times, axis=0)
                wall, processor = ours / theirs
                print(
                    f"| {chains * length:,} × {dim:,} | {kind} | {1000 * ours[0]:.1f} ms "
                    f"| {1000 * theirs[0]:.1f} ms | {wall:.1f} | {processor:.1f} |"
                )


if __name__ == "__main__":
    main()
