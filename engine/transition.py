"""One real step of an algorithm on scripted noise: what exact laws and couplings are read from."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.state import State
from samplerbench.core.target import Target
from samplerbench.engine.array_ensemble import ArrayEnsemble
from samplerbench.engine.array_noise import PAST_THE_SCRIPT, ScriptedNoise
from samplerbench.engine.compiling import require_same_as_numpy
from samplerbench.engine.ensemble import OwnEnsemble, Setup, Usage, one_blas_thread
from samplerbench.engine.stand_ins import TargetFunctions
from samplerbench.engine.step_trace import COST, PRICE, Decide, StepTrace, V, X, trace_step
from samplerbench.engine.warmup.warmable import Warmable
from samplerbench.runtime.tiles import Tiles
from samplerbench.tracing.graph import Untraceable, ancestors, unlikely_length


class Transition(NamedTuple):
    x: Array
    v: Array | None
    usage: Usage  # how much of the script the step took, and what else it drew on
    evaluations: float  # mean for a chain, without those that an earlier step would have paid for


def scripted_trace(
    algorithm: Algorithm, functions: TargetFunctions, chains: int, decide: Decide | None = None
) -> StepTrace:
    """Raises `Untraceable`."""
    x = np.broadcast_to(0.0, (chains, functions.target.dim))
    state = State(x, None if algorithm.velocity_variance is None else x)
    return trace_step(algorithm, functions, state, "scripted", decide=decide)


class ScriptedStep:
    """The step of an algorithm that has been `prepared` for the target. Make it once, and call it often.

    It is traced anew for each number of chains, and must not be called by two threads at once.
    """

    def __init__(self, algorithm: Algorithm, target: Target) -> None:
        self.algorithm, self.target = algorithm, target
        self.refusal: Untraceable | None = None  # why it runs in NumPy, once it has been called
        self._functions, self._checked = TargetFunctions(target), False
        self._kernel_for = lru_cache(maxsize=4)(self._compile)

    def _compile(self, chains: int) -> tuple[StepTrace, Tiles]:
        trace = scripted_trace(self.algorithm, self._functions, chains)
        return trace, Tiles(trace.program, chains)

    def __call__(
        self,
        x: Array,
        v: Array | None = None,
        normals: Array | None = None,
        uniforms: Array | None = None,
        index: int = 0,
    ) -> Transition:
        """Take step number `index` from each row of x (and v).

        Row c of `normals` and of `uniforms` holds chain c's numbers in the order in which the step asks for
        them. Past the end of a script every number is ½, so an empty script finds out how many it takes.
        """
        algorithm, nothing = self.algorithm, np.empty((len(x), 0))
        if (v is None) != (algorithm.velocity_variance is None):
            raise ValueError(
                f"{algorithm.name}: v must be given if and only if the algorithm has a velocity."
            )
        script = ScriptedNoise(
            nothing if normals is None else normals, nothing if uniforms is None else uniforms
        )
        setup = Setup(self.target, x, v, script, seed=0, threads=1, first_index=index)
        ensemble = algorithm.ensemble(setup) if isinstance(algorithm, OwnEnsemble) else None
        if ensemble is None and self.refusal is None and isinstance(index, int | np.integer):
            try:
                return self._compiled(setup, script)
            except Untraceable as refusal:
                self.refusal = refusal
        ensemble = ensemble or ArrayEnsemble(algorithm, setup, str(self.refusal))
        if ensemble.usage is None:
            raise Unsupported(
                f"{algorithm.name} draws its own random numbers, so its step cannot be scripted."
            )
        before = ensemble.evaluations
        ensemble.advance(1)
        return Transition(
            ensemble.positions(), ensemble.velocities(), ensemble.usage, ensemble.evaluations - before
        )

    def _compiled(self, setup: Setup, script: ScriptedNoise) -> Transition:
        trace, tiles = self._kernel_for(len(setup.x))
        if not self._checked:
            require_same_as_numpy(self.algorithm, setup, self._functions)
            self._checked = True
        given = {X: setup.x, V: setup.v, COST: 0.0, PRICE: not trace.prepaid}
        for slot in given.keys() & trace.variables.keys():
            tiles.write(trace.variables[slot], given[slot])
        left = {"normal": script.normals, "uniform": script.uniforms}
        for kind, variable in trace.requests:
            numbers, left[kind] = left[kind][:, : variable.size], left[kind][:, variable.size :]
            if missing := variable.size - numbers.shape[1]:
                numbers = np.pad(numbers, [(0, 0), (0, missing)], constant_values=PAST_THE_SCRIPT)
            tiles.write(variable, numbers)
        if tiles.calls_python:
            with np.errstate(all="ignore"), one_blas_thread():
                tiles.run(range(tiles.count), int(setup.first_index), 1)
        else:
            tiles.run(range(tiles.count), int(setup.first_index), 1)
        x, v = (tiles.read(trace.variables[slot]) if slot in trace.variables else None for slot in (X, V))
        return Transition(x, v, trace.usage, tiles.total(trace.variables[COST]) / len(setup.x))  # type: ignore[arg-type]


def changes_with_time(algorithm: Algorithm, target: Target) -> bool:
    """Whether the step may depend on its index. Its trace tells, if it has one."""
    if isinstance(algorithm, Warmable) and algorithm.warms_up:
        return True
    if not algorithm.changes_with_time:
        return False
    try:
        trace = scripted_trace(algorithm, TargetFunctions(target, inline=False), unlikely_length(target.dim))
    except Untraceable:
        return True
    return trace.program.loop.counter in ancestors(trace.program.loop.results)


def transition(
    algorithm: Algorithm,
    target: Target,
    x: Array,
    v: Array | None = None,
    normals: Array | None = None,
    uniforms: Array | None = None,
    index: int = 0,
) -> Transition:
    """A single call of a `ScriptedStep`."""
    return ScriptedStep(algorithm, target)(x, v, normals, uniforms, index)
