from functools import partial

import numpy as np

import samplerbench as sb
from samplerbench.core.errors import Unsupported
from samplerbench.core.registry import built_in


def warmed(work):
    """Run once, so that compilation is not timed. asv skips a case whose setup raises NotImplementedError."""
    try:
        work()
    except Unsupported as reason:
        raise NotImplementedError(reason) from None
    return work


class Algorithms:
    params = (list(built_in(sb.Algorithm)), ["32x2", "512x32"])
    param_names = ("algorithm", "chains x dim")

    def setup(self, algorithm, shape):
        chains, dim = map(int, shape.split("x"))
        target = sb.target("log-cosh", dim=dim)
        self.run = warmed(partial(sb.sample, algorithm, target, chains=chains, evaluations=200, threads=1))

    def time_sample(self, *_):
        self.run()


class Targets:
    params = (list(built_in(sb.Target)),)
    param_names = ("target",)

    def setup(self, target):
        self.run = warmed(partial(sb.sample, "mala", target, chains=1024, steps=200, threads=1))

    def time_mala(self, _):
        self.run()


class Accuracy:
    """At a fixed seed and budget, so that a change which makes a sampler wrong shows as a regression."""

    params = (["ula", "mala", "underdamped", "baoab", "hmc"],)
    param_names = ("algorithm",)
    unit = "relative error"

    def track_variance_error(self, algorithm):
        run = sb.sample(algorithm, "gaussian:dim=8", chains=16_384, evaluations=400, seed=0)
        if run.diverged.any():  # asv would let a NaN pass
            raise ArithmeticError(f"{algorithm} diverged")
        return float(np.sqrt(np.mean(((run.positions**2).mean(axis=0) - 1) ** 2)))


def timeraw_first_sample():
    return "import samplerbench as sb; sb.sample('mala', 'gaussian', chains=4, steps=1)"
