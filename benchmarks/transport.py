"""Exact and sliced transport beside POT, as Markdown tables. Run it on a quiet machine.

python benchmarks/transport.py [exact] [sliced] [large]

Both sides get one thread. The exit status is 1 if a value or a target is missed.
"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import ot
from threadpoolctl import threadpool_limits

import samplerbench as sb
from samplerbench.metrics.transport.sliced import random_directions, sliced_wasserstein

POINTS = 5000
LARGE = 50_000
SAME = 1e-9


def samples(n, dim, alike=False):
    x, y = np.random.default_rng(dim).normal(size=(2, n, dim))
    return (x, y) if alike else (x, 1.2 * y + 0.3)


def timed(function, *arguments, repeats=1):
    """The result, and the least of the times."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function(*arguments)
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print("|" + "---|" * len(cells))


def side_by_side(label, ours, theirs, arguments, goal):
    (value, seconds), (reference, pot_seconds) = (timed(f, *arguments, repeats=2) for f in (ours, theirs))
    difference, ratio = abs(value / reference - 1), pot_seconds / seconds
    print_row(label, f"{pot_seconds:.3f}", f"{seconds:.3f}", f"{ratio:.1f}", goal, f"{difference:.0e}")
    return difference <= SAME and ratio >= goal


def pot_exact(x, y, p):
    cost, log = ot.emd2(
        [], [], ot.dist(x, y, "sqeuclidean" if p == 2 else "euclidean"), numItermax=2**62, log=True
    )
    if log["result_code"] != 1:
        raise RuntimeError(log["warning"])
    return cost ** (1 / p)


def pot_sliced(x, y, directions):
    return ot.sliced_wasserstein_distance(x, y, projections=directions.T)


def exact():
    print_header(f"Exact, n = {POINTS:,}", "POT (s)", "Ours (s)", "Ratio", "Goal", "Relative difference")
    cases = [(dim, 2, alike) for dim in (2, 10, 100) for alike in (False, True)] + [
        (2, 1, False),
        (10, 1, False),
    ]
    met = []
    for dim, p, alike in cases:
        label = f"W{p}, d = {dim}, {'one law' if alike else 'wider and shifted'}"
        arguments = (*samples(POINTS, dim, alike), p)
        met.append(side_by_side(label, sb.wasserstein, pot_exact, arguments, 2 if dim == 2 else 5))
    return met


def sliced():
    print_header(f"Sliced, n = {POINTS:,}", "POT (s)", "Ours (s)", "Ratio", "Goal", "Relative difference")
    met = []
    for dim in (2, 10, 100):
        arguments = (*samples(POINTS, dim), random_directions(dim, 200, seed=0))
        met.append(side_by_side(f"d = {dim}, 200 directions", sliced_wasserstein, pot_sliced, arguments, 8))
    return met


def time_and_peak(dim):
    with threadpool_limits(1):
        seconds = timed(sb.wasserstein, *samples(LARGE, dim))[1]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return seconds, peak / 1e9


def large():
    print_header(f"Exact, n = {LARGE:,}", "Time (s)", "Peak memory of the process (GB)", "Goal")
    met = []
    for dim in (2, 10):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            seconds, peak = fresh.submit(time_and_peak, dim).result()
        print_row(f"W2, d = {dim}", f"{seconds:.0f}", f"{peak:.2f}", 2)
        met.append(peak < 2)
    return met


if __name__ == "__main__":
    # `large` goes first: a child process starts with its parent's record of peak memory.
    parts = {"large": large, "exact": exact, "sliced": sliced}
    if unknown := set(sys.argv[1:]) - set(parts):
        sys.exit(f"Unknown part {unknown.pop()!r}: choose from {', '.join(parts)}.")
    sb.wasserstein(*samples(1000, 2))  # compiles
    with threadpool_limits(1):
        results = [part() for name, part in parts.items() if name in sys.argv[1:] or not sys.argv[1:]]
    sys.exit(not all(map(all, results)))
