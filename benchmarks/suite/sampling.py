"""Each algorithm and each target, on one thread, and the engine on all."""

from contextlib import suppress
from functools import partial

import samplerbench as sb
from samplerbench.core.errors import Unsupported
from samplerbench.core.registry import built_in

from .workload import ALGORITHMS, SIZES, Work, Workload, target_offering


class Algorithms(Workload):
    params = (list(ALGORITHMS), SIZES)
    param_names = ("algorithm", "size")

    def prepare(self, name: str, size: str) -> Work:
        algorithm = sb.algorithm(name)
        if algorithm.promise == "minimises":  # it stops spending when it has converged
            large, length = (32, 128), {"steps": 10}
        else:
            costly = algorithm.kind != "independent" or algorithm.needs & {"hessian", "minibatches"}
            large, length = (128 if costly else 2048, 16), {"evaluations": 100}
        chains, dim = (16, 2) if size == "small" else large
        target = target_offering(algorithm.needs, dim)
        try:
            algorithm.prepared(target)
        except Unsupported:  # as by a method for one dimension
            target = sb.target(algorithm.conformance.targets[-1])
        return partial(sb.sample, algorithm, target, chains=chains, threads=1, **length)


class Targets(Workload):
    """MALA is little more than the potential and its gradient."""

    params = (list(built_in(sb.Target)), SIZES)
    param_names = ("target", "size")

    def prepare(self, name: str, size: str) -> Work:
        target = sb.target(name)
        if size == "small":
            return partial(sb.sample, "mala", target, chains=16, steps=1000, threads=1)
        if "dim" in target.parameters:
            with suppress(sb.Error):  # it has one dimension only
                target = target.replace(dim=16)
        return partial(sb.sample, "mala", target, chains=2048, steps=50, threads=1)


class Threads(Workload):
    """On all cores, so that a change which makes the threads wait for each other shows."""

    def prepare(self) -> Work:
        return partial(sb.sample, "mala", sb.target("log-cosh", dim=16), chains=8192, steps=200)
