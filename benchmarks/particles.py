"""Time and memory of one step of each particle method, and SVGD beside its peers.

python benchmarks/particles.py [PARTICLES]
"""

import sys
import time
import tracemalloc
from collections.abc import Callable
from importlib.util import find_spec

import numpy as np
from scipy.spatial.distance import pdist, squareform

import samplerbench as sb

METHODS = ("ensemble-langevin", "birth-death", "svgd", "mmd-flow", "bures-vi", "jko")
DIM = 10
PEER_PARTICLES = 2048  # the peers hold the whole kernel matrix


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


def numpy_svgd(x: np.ndarray) -> np.ndarray:
    squares = pdist(x, "sqeuclidean")
    ell = np.median(squares) / np.log(len(x))
    kernel = np.exp(-squareform(squares) / ell)
    return x + 0.1 * (2 * (kernel.sum(axis=1)[:, None] * x - kernel @ x) / ell - kernel @ x) / len(x)


def blackjax_svgd(x: np.ndarray) -> Callable[[], object]:
    import blackjax
    import jax
    import optax

    jax.config.update("jax_enable_x64", True)
    method = blackjax.svgd(lambda point: -point, optax.sgd(0.1))
    state, step = method.init(jax.numpy.asarray(x)), jax.jit(method.step)
    return lambda: jax.block_until_ready(step(state))


def main() -> None:
    particles = int(sys.argv[1]) if len(sys.argv) > 1 else 20_000
    print(f"A run of one step with {particles:,} particles")
    for name in METHODS:
        one_step(name, particles)

    print(f"A step of SVGD with {PEER_PARTICLES:,} particles")
    x, target = (
        np.random.default_rng(0).standard_normal((PEER_PARTICLES, DIM)),
        sb.target("gaussian", dim=DIM),
    )
    steps: dict[str, Callable[[], object]] = {
        "samplerbench": lambda: sb.sample("svgd", target, chains=len(x), steps=1, start=x),
        "NumPy": lambda: numpy_svgd(x),
    }
    if find_spec("blackjax"):
        steps["BlackJAX"] = blackjax_svgd(x)
    for label, step in steps.items():
        wall, cpu = seconds(step)
        print(f"{label:18} {wall:8.3f} s {cpu:8.3f} s of CPU")


if __name__ == "__main__":
    main()
