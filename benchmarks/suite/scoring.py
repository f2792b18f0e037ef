"""Each metric's estimator, and the calls that users make."""

import os
from itertools import count

import samplerbench as sb
from samplerbench.core.metric import Sample
from samplerbench.core.registry import built_in

from .workload import SIZES, Work, Workload, target_offering


class Metrics(Workload):
    """One estimate, as at each checkpoint of a study. A floor is a few dozen more of them."""

    params = (list(built_in(sb.Metric)), SIZES)
    param_names = ("metric", "size")

    def prepare(self, name: str, size: str) -> Work:
        metric = built_in(sb.Metric)[name]()
        points, dim = (256, 2) if size == "small" else (2048, 10)
        target = target_offering(metric.needs - {"draws"}, dim)
        chains = points if metric.reads == "points" else 4
        draws = target.draw(points, seed=1).reshape(chains, -1, dim)
        scales = count(1.2, 1e-4)  # estimators remember the samples that they have seen
        return lambda: metric.estimate(Sample(next(scales) * draws), target, 0)


class Score(Workload):
    """`sb.score` with its floors, which a new seed has yet to find."""

    def prepare(self) -> Work:
        os.environ["SAMPLERBENCH_FLOORS"] = ""
        draws, seeds = 1.2 * sb.target("log-cosh", dim=2).draw(512, seed=1), count()
        return lambda: sb.score(draws, sb.target("log-cosh", dim=2), seed=next(seeds))


class ExactTransport:
    """POT's solver allocates where only the size of the process shows it."""

    def setup_cache(self) -> None:
        self.peakmem_process()  # compiles in a process that is not weighed

    def peakmem_process(self, *_: None) -> None:
        target = sb.target("gaussian", dim=10)
        sb.wasserstein(target.draw(3000, seed=0), target.draw(3000, seed=1))
