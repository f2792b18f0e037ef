"""A chain's law from one-dimensional grids, where the target is a product and the step respects that."""

import hashlib
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from samplerbench.core.errors import Error, Unsupported
from samplerbench.core.target import NormalLaw, Target
from samplerbench.laws.coordinate_step import MOST_UNLIKE, CoordinateStep
from samplerbench.laws.facts.step_graph import Degree, graph_of
from samplerbench.laws.grid.chain_grid import ChainGrid
from samplerbench.laws.grid.extent import is_users, potential_at
from samplerbench.laws.grid.line_evolution import LineEvolution
from samplerbench.laws.interface import Evolution
from samplerbench.laws.product import Group, ProductLaw, groups_of
from samplerbench.laws.pushforward import Pushforward
from samplerbench.laws.step import INFLATIONS, ProbedStep, agree, probe_rows, require_reachable, script

_NOT_PRODUCT = "its step does not act on each coordinate as it does in one dimension"
_MOST_LAWS = 512  # that are remembered
_MOST_NUMBERS = 6 * 10**7  # in them

_recent: OrderedDict[tuple[object, ...], ChainGrid] = OrderedDict()


class _NotProduct(Unsupported):
    """The step is not the product of the one-dimensional steps that were tried."""


def _fingerprint(step: ProbedStep) -> bytes:
    """Of what the step and the target do, since a user's function can change while its name does not."""
    rng = np.random.default_rng(3)
    states = rng.standard_normal((255, step.variables, 1)) * np.geomspace(0.01, 100, 255)[:, None, None]
    noise = 2 * rng.standard_normal((255, step.normals)), rng.random((255, step.uniforms))
    digest = hashlib.sha256(potential_at(step.target, states[:, 0, 0]).tobytes())
    digest.update(step(states, *noise).tobytes())
    return digest.digest()


def _identity(target: Target) -> object:
    """Users' targets may share a name, and differ by a branch too narrow for the fingerprint."""
    if not is_users(target):
        return target.spec
    graphs = [graph_of(getattr(target, name)) for name in ("potential", "gradient") if name in target.offers]
    if not all(graphs):
        return id(target)  # the remembered grid keeps it alive
    return target.spec, *(graph.signature for graph in graphs if graph)


def _line_law(step: ProbedStep, start: NormalLaw) -> LineEvolution:
    """A grid is remembered, since a sweep over the dimension asks for the same factor again and again."""
    if not step.normals + step.uniforms:
        return Pushforward(step, start)
    algorithm = step.algorithm
    key = (
        type(algorithm),
        repr(algorithm.parameters),
        _identity(step.target),
        start,
        step.timed,
        step.held,
        (graph := step.graph()) and graph.signature,
        _fingerprint(step),
    )
    if key not in _recent or not _recent[key].is_current():
        held = sum(grid.numbers for grid in _recent.values())
        while held > _MOST_NUMBERS or len(_recent) >= _MOST_LAWS:
            held -= _recent.popitem(last=False)[1].numbers
        _recent[key] = ChainGrid(step, start)
    _recent.move_to_end(key)
    return _recent[key]


def _branches_alike(step: ProbedStep, factors: Sequence[ProbedStep], index: int) -> bool:
    """Whether the traces show that no branch tells the whole step from its factors, as no probe could."""
    if (graph := step.graph(index)) is None:
        return True
    form = graph.form(lambda: step.wide_box(index))
    for alone in factors:
        own = alone.graph(index)
        branches = own is not None and own.form(partial(alone.wide_box, index)).degree == Degree.BRANCHING
        is_same = own is not None and own.signature == graph.signature
        if (branches or form.degree == Degree.BRANCHING) and (form.mixes or not is_same):
            return False
    return True


def _acts_alone(
    step: ProbedStep,
    groups: Sequence[Group],
    parts: Sequence[tuple[ProbedStep, LineEvolution]],
    interleaved: bool,
    index: int,
) -> bool:
    """Whether the real step, at its full dimension, is each factor's step in each coordinate."""
    rng, rows, dim = np.random.default_rng(4), probe_rows(step.dim, 5), step.dim
    inflation = np.resize(INFLATIONS, rows)[:, None, None]
    states = rng.standard_normal((rows, step.variables, dim)) * inflation
    states[:, 1:] *= np.sqrt(step.velocity_variance or 1.0)
    normals = rng.standard_normal((rows, step.normals // dim, dim)) * np.minimum(inflation, 8)
    uniforms = rng.random((rows, step.uniforms // dim, dim))
    share = np.linspace(0, 1, rows)[:, None]  # of the way from the start to the target
    for group, (_, grid) in zip(groups, parts, strict=True):
        typical = rng.choice(grid.extent.typical, (rows, len(group.coordinates)))
        centres = ((1 - share) * group.start.mean + share * typical) * np.minimum(inflation[:, 0], 1)
        spread = max(np.sqrt(group.start.variance), grid.extent.typical.std())
        states[:, 0, group.coordinates] = centres + spread * states[:, 0, group.coordinates]
    moved = step(states, script(normals, interleaved), script(uniforms, interleaved), index)
    for group, (alone, _) in zip(groups, parts, strict=True):
        own_states, own_normals, own_uniforms, own_moved = (
            array[:, :, group.coordinates]
            .transpose(0, 2, 1)
            .reshape(rows * len(group.coordinates), array.shape[1])
            for array in (states, normals, uniforms, moved)
        )
        expected = alone(own_states[:, :, None], own_normals, own_uniforms, index)[:, :, 0]
        if not agree(own_moved, expected, own_states):
            return False
    return True


def _product_law(
    step: ProbedStep, groups: Sequence[Group], steps: Sequence[ProbedStep], orders: Sequence[bool]
) -> ProductLaw:
    """From each group's own step. `orders` are the ways in which the noise may be laid out."""
    if any((s.normals * step.dim, s.uniforms * step.dim) != (step.normals, step.uniforms) for s in steps):
        raise _NotProduct(_NOT_PRODUCT)
    parts = [(alone, _line_law(alone, group.start)) for alone, group in zip(steps, groups, strict=True)]
    tested = 0

    def require_product(time: float) -> None:
        nonlocal tested
        while tested < (require_reachable(time) if step.timed else 1):
            agrees = (_acts_alone(step, groups, parts, interleaved, tested) for interleaved in orders)
            if not (_branches_alike(step, steps, tested) and any(agrees)):
                raise _NotProduct(_NOT_PRODUCT)
            tested += 1

    require_product(1)
    copies = [len(group.coordinates) for group in groups]
    return ProductLaw([grid for _, grid in parts], copies, require_product)


def _factor_steps(step: ProbedStep, groups: Sequence[Group]) -> list[ProbedStep]:
    try:
        return [
            ProbedStep(
                step.algorithm,
                group.target,
                np.array(group.start.mean),
                np.array(group.start.variance),
                step.held,
            )
            for group in groups
        ]
    except Unsupported:
        raise
    except (Error, ValueError, IndexError, ArithmeticError):  # it was not written for one dimension
        raise _NotProduct(_NOT_PRODUCT) from None


def grid_law(step: ProbedStep) -> Evolution:
    start = step.start
    if step.dim == 1:
        return _line_law(step, NormalLaw(float(start[0][0]), float(start[1][0])))
    groups = groups_of(step.target, *start)
    if step.uniforms % step.dim or (step.uniforms and step.reads_potential):
        raise Unsupported("its coordinates share a uniform, as in an accept step, so its law does not factor")
    try:
        return _product_law(step, groups, _factor_steps(step, groups), (False, True))
    except _NotProduct:
        if step.dim > MOST_UNLIKE or step.normals % step.dim:
            raise
    singles = [g._replace(coordinates=one) for g in groups for one in g.coordinates[:, None]]
    for interleaved in (False, True):
        with suppress(_NotProduct):
            steps = [CoordinateStep(step, single, start[0], interleaved) for single in singles]
            return _product_law(step, singles, steps, (interleaved,))
    raise _NotProduct("its step does not act on each coordinate alone")
