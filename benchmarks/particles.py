"""Time and memory of one step of each particle method.

python benchmarks/particles.py [PARTICLES]
"""

import sys
import time
import tracemalloc
from collections.abc import Callable

import numpy as np

import samplerbench as sb

METHODS = ("ensemble-langevin", "birth-death", "svgd", "mmd-flow", "bures-vi", "jko")
DIM = 10


def seconds(work: Callable[[], object], repeats: int = 3) -> tuple[float, float]:
    """The least wall and CPU time."""
    taken = []
    for _ in range(repeats):
        began = np.array([time.perf_counter(), time.process_time()])
        work()
        taken.append([time.perf_counter(), time.process_time()] - began)
    wall, cpu = np.min(taken, axis=0)
    return wall, cpu


def one_step(name: str, particles: int) -> None:
    target = sb.target("gaussian", dim=1 if name == "jko" else DIM)
    sb.sample(name, target, chains=16, steps=1)
    tracemalloc.start()
    sb.sample(name, target, chains=particles, steps=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    wall, cpu = seconds(lambda: sb.sample(name, target, chains=particles, steps=1), repeats=2)
    print(f"{name:18} {wall:8.3f} s {cpu:8.3f} s of CPU {peak / 1e6:8.1f} MB")


def main() -> None:
    particles = int(sys.argv[1]) if len(sys.argv) > 1 else 20_000
    print(f"A run of one step with {particles:,} particles")
    for name in METHODS:
        one_step(name, particles)


if __name__ == "__main__":
    main()
