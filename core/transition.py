"""One real step of an algorithm on scripted noise: what exact laws are read from."""

from typing import NamedTuple

import numpy as np

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array
from samplerbench.core.engine.ensemble import Setup, Usage
from samplerbench.core.errors import Unsupported
from samplerbench.core.noise import ScriptedNoise
from samplerbench.core.target import Target


class Transition(NamedTuple):
    x: Array
    v: Array | None
    usage: Usage  # how much of the script the step took, and what else it drew on
    evaluations: float  # mean for a chain, without those that built the caches


def transition(
    algorithm: Algorithm,
    target: Target,
    x: Array,
    v: Array | None = None,
    normals: Array | None = None,
    uniforms: Array | None = None,
    index: int = 0,
) -> Transition:
    """Take step number `index` from each row of x (and v), with an algorithm `prepared` for the target.

    Row c of `normals` and of `uniforms` holds chain c's numbers in the order in which the step asks for
    them. Past the end of a script every number is ½, so an empty script finds out how many it takes.
    """
    if (v is None) != (algorithm.velocity_variance is None):
        raise ValueError(f"{algorithm.name}: v must be given if and only if the algorithm has a velocity.")
    nothing = np.empty((len(x), 0))
    script = ScriptedNoise(nothing if normals is None else normals, nothing if uniforms is None else uniforms)
    lanes = max(32, 2**14 // target.dim)  # for a single step, setting up a block costs more than running it
    setup = Setup(target, x, v, script, seed=0, threads=1, first_index=index, lanes=lanes)
    ensemble = algorithm.ensemble(setup)
    if ensemble.usage is None:
        raise Unsupported(f"{algorithm.name} draws its own random numbers, so its step cannot be scripted.")
    before = ensemble.evaluations
    ensemble.advance(1)
    return Transition(
        ensemble.positions(), ensemble.velocities(), ensemble.usage, ensemble.evaluations - before
    )
