"""Times the default scores, on one thread: the first call with its floor, and each later one.

python benchmarks/scoring.py
"""

import os
import time

import pandas as pd

import samplerbench as sb
from samplerbench.core.registry import resolve
from samplerbench.metrics.estimation.samples import make_sample
from samplerbench.metrics.scorer import Scorer

METRICS = ("w2", "kl", "tv")
SIZES = ((2048, 1), (2048, 2), (4096, 10), (2048, 100), (10**6, 10))
_REPEATS = 3


def _seconds(draws: int, dim: int) -> dict[str, str]:
    target, metrics = sb.target("gaussian", dim=dim), [resolve(sb.Metric, name) for name in METRICS]
    scorer, row = Scorer(target, metrics, seed=0), {}
    for k, metric in enumerate(metrics):
        times = []
        for repeat in range(1 + _REPEATS):  # new draws each time, so that nothing is remembered
            points, start = target.draw(draws, 10 * k + repeat)[:, None], time.thread_time()
            scorer.score_one(metric, make_sample(points))
            times.append(time.thread_time() - start)
        row[f"`{metric.name}`"] = f"{times[0]:.2f} s, then {1000 * min(times[1:]):.1f} ms"
    return row


def main() -> None:
    os.environ["SAMPLERBENCH_FLOORS"] = ""  # none from earlier runs
    _seconds(256, 3)  # imports and compiles
    print(pd.DataFrame({f"{n:,} × {dim}": _seconds(n, dim) for n, dim in SIZES}).T.to_markdown())


if __name__ == "__main__":
    main()
