"""In the long regime, a sampler that can warm up does so, and all learn the same kind of mass matrix."""

import dataclasses

from samplerbench.conformance.silent_faults import is_users
from samplerbench.core.algorithm import Algorithm
from samplerbench.core.failure import RAISED
from samplerbench.engine.driver import Chains
from samplerbench.engine.warmup.origin import depends_on_origin
from samplerbench.engine.warmup.warmable import Warmable
from samplerbench.studies.cell import Cell
from samplerbench.studies.tuning.space import searched_names, untuned

_PROBE_STEPS = 4


def _with_defaults(algorithm: Algorithm) -> Algorithm:
    """What the spec sets is kept. A step that it fixes means no warm-up."""
    if not isinstance(algorithm, Warmable):
        return algorithm
    given = algorithm.explicit_parameters
    if "step" in algorithm.parameters and not given.keys() & {"step", "length", "warmup"}:
        algorithm = algorithm.replace(warmup=algorithm.warmup or algorithm.warmup_rules.usual_steps)
    return algorithm.replace(mass="diagonal") if algorithm.warms_up and not algorithm.mass else algorithm


def _can_warm_up(algorithm: Algorithm, cell: Cell) -> bool:
    """The step must read the target, which a warm-up rescales, keep chains apart, and ignore the origin."""
    target = cell.target.item
    try:
        prepared = untuned(algorithm, target, searched_names(algorithm)).prepared(target)
        ensemble = Chains(prepared, target, cell.start_points(), 0).ensemble
        plain = untuned(cell.algorithm.item, target, searched_names(cell.algorithm.item)).prepared(target)
        reading = Chains(plain, target, cell.start_points(), 0).ensemble
        ensemble.advance(_PROBE_STEPS)
        reading.advance(_PROBE_STEPS)
        return reading.evaluations > 0 and not depends_on_origin(plain, target.free, reading.setup.x)
    except RAISED:
        return False


def as_it_runs(cell: Cell) -> Cell:
    """The cell with its regime's defaults. This may run a user's code."""
    written = cell.algorithm.item
    if cell.study.regime != "long" or (algorithm := _with_defaults(written)) is written:
        return cell
    if is_users(written) and not written.parameters["warmup"] and not _can_warm_up(algorithm, cell):
        return cell
    return dataclasses.replace(cell, algorithm=cell.algorithm._replace(item=algorithm))
