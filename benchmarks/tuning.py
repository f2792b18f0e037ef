"""Does tuning find what a fine grid finds? Prints the table of docs/tuning.md.

python benchmarks/tuning.py [SEED...]

The judge shares nothing with the tuner: it has its own seed and chains, and compares sorted marginals with
the exact quantiles.
"""

import math
import sys
from itertools import product

import numpy as np
import pandas as pd

import samplerbench as sb
from samplerbench.core.start import start_points
from samplerbench.engine.driver import Chains
from samplerbench.studies.cell_runner import CellRunner
from samplerbench.studies.plan import make_plan

START = {"mean": 3.0, "variance": 1.0}
BUDGET = 512
JUDGE_CHAINS = 4096
STEPS = 2.0 ** np.arange(4, -12, -1 / 8)
OTHERS = {"friction": np.geomspace(0.1, 10, 17), "leapfrog": [1, 2, 3, 4, 5, 6, 8, 11, 16]}


@sb.sampler(independent=True)
def heun(x, target, noise, step=0.001):
    kick = np.sqrt(2 * step) * noise.normal(x.shape)
    slope = target.gradient(x)
    return x - step / 2 * (slope + target.gradient(x - step * slope + kick)) + kick


# The accuracy is about three times the floor of the study's 2,048 chains.
PAIRS = [
    ("ula", "gaussian:dim=5,condition=10", 0.15),
    ("mala", "gaussian:dim=5,condition=10", 0.15),
    ("mala", "log-cosh:dim=5", 0.15),
    ("rwm", "log-cosh:dim=2", 0.1),
    ("heun", "gaussian:dim=5,condition=10", 0.15),
    ("baoab", "gaussian:dim=5,condition=100", 0.15),
    ("underdamped", "log-cosh:dim=5,condition=10", 0.15),
    ("hmc", "gaussian:dim=5,condition=100", 0.15),
]


class Judge:
    def __init__(self, target, accuracy):
        self.target, self.accuracy = sb.target(target), accuracy
        self.start = start_points(START, self.target, JUDGE_CHAINS, seed=2027)
        self.quantiles = self.target.truth.quantiles((np.arange(JUDGE_CHAINS) + 0.5) / JUDGE_CHAINS)

    def cost(self, algorithm, limit=BUDGET):
        """Evaluations until the error is within the accuracy, and stays so for as long again and more."""
        chains = Chains(algorithm.prepared(self.target), self.target, self.start, seed=2027, threads=1)
        ensemble, reached = chains.ensemble, math.inf
        while ensemble.evaluations < (limit if reached == math.inf else 3 * reached):
            ensemble.advance(max(1, ensemble.steps // 40))
            with np.errstate(all="ignore"):
                gaps = np.sort(ensemble.positions(), axis=0) - self.quantiles
                error = math.sqrt((gaps**2).mean(axis=0).sum())
            if not error < 1e3:
                return math.inf
            reached = min(reached, ensemble.evaluations) if error <= self.accuracy else math.inf
        return reached

    def best_of_grid(self, name, known):
        """Runs end once they have cost more than the best so far, which begins as `known`."""
        algorithm, best = sb.algorithm(name), (known, "")
        axes = {"step": STEPS} | {key: OTHERS[key] for key in algorithm.tune}
        for values in product(*axes.values()):
            candidate = algorithm.replace(**dict(zip(axes, values, strict=True)))
            if (cost := self.cost(candidate, best[0])) < best[0]:
                best = (cost, ", ".join(f"{value:.3g}" for value in values))
        return best


def tuned(name, target, seed, **settings):
    study = {"algorithms": [name], "targets": [target], "metrics": ["w2"], "evaluations": BUDGET}
    cell = make_plan(study | {"start": START, "seed": seed} | settings).cells[0]
    return sb.algorithm(name, **CellRunner(cell).tune(cell).chosen)


def compare(name, target, accuracy, seeds):
    """The grid's least cost, and the tuned method's over it: the worst of the seeds."""
    judge = Judge(target, accuracy)
    plain = [judge.cost(tuned(name, target, seed)) for seed in seeds]
    told = [judge.cost(tuned(name, target, seed, accuracy=accuracy)) for seed in seeds]
    least, _ = judge.best_of_grid(name, min(2 * min(plain + told), BUDGET))
    return {
        "method": name,
        "target": target,
        "accuracy": accuracy,
        "grid's best": least,
        "untuned": judge.cost(sb.algorithm(name), 8 * BUDGET) / least,
        "tuned": max(plain) / least,
        "tuned, `accuracy` given": max(told) / least,
    }


if __name__ == "__main__":
    seeds = [int(seed) for seed in sys.argv[1:]] or [0, 1, 2]
    print(pd.DataFrame(compare(*pair, seeds) for pair in PAIRS).round(2).to_markdown(index=False))
