"""What a JAX sampler's step costs a chain, from where it calls the log density.

Under `vmap`, a loop runs until its slowest chain is done, and the others' results are thrown away. A chain
is charged only what it would spend alone. So calls are not counted as they happen.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple


class StepCost(NamedTuple):
    """In evaluations."""

    fixed: float
    per_round: float = 0.0  # of the one loop whose length depends on the chain, as NUTS' does


class Irregular(Exception):
    """The cost depends on more than the length of one loop."""


@cache
def _mark() -> Any:
    """The identity on a point. It stays in a traced program, and knows how often it was differentiated."""
    from jax.extend.core import Primitive
    from jax.interpreters import ad, batching, mlir

    mark = Primitive("evaluation")
    mark.def_impl(lambda x, **_: x)
    mark.def_abstract_eval(lambda x, **_: x)
    mlir.register_lowering(mark, lambda context, x, **_: [x])
    batching.primitive_batchers[mark] = lambda xs, axes, **options: (mark.bind(*xs, **options), axes[0])
    ad.primitive_jvps[mark] = lambda xs, tangents, order: (mark.bind(*xs, order=order + 1), tangents[0])
    return mark


def marked(log_density: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda x: log_density(_mark().bind(x, order=0))


def cost_of(program: Any, dim: int) -> StepCost:
    """Of a jaxpr that calls a `marked` log density. Raises `Irregular`.

    The value and the gradient at one point are one evaluation, and second derivatives are `dim` more.
    """
    from jax.extend.core import jaxprs_in_params

    points, parts = set(), []
    for equation in program.eqns:
        if equation.primitive is _mark():
            points.add((equation.invars[0], equation.params["order"] > 1))
            continue
        inner = [cost_of(each, dim) for each in jaxprs_in_params(equation.params)]
        if not any(map(any, inner)):
            continue
        name, (fixed, per_round) = equation.primitive.name, max(inner, key=sum)
        if (name == "cond" and len(set(inner)) > 1) or (name == "scan" and per_round):
            raise Irregular
        if name == "while":  # loops may be nested, as in NUTS, if only the innermost evaluates
            if sum(map(sum, inner)) > max(fixed, per_round):
                raise Irregular
            parts.append(StepCost(0.0, fixed + per_round))
        else:
            parts.append(StepCost(fixed * equation.params["length"] if name == "scan" else fixed, per_round))
    if sum(part.per_round > 0 for part in parts) > 1:
        raise Irregular
    own = sum(math.prod(x.aval.shape) / (1 if is_hessian else dim) for x, is_hessian in points)
    return StepCost(own + sum(part.fixed for part in parts), sum(part.per_round for part in parts))


def counted(log_density: Callable[[Any], Any]) -> tuple[Callable[[Any], Any], Callable[[], Any]]:
    """The log density with a counter of its real calls, and what reads that. It cannot be under `vmap`."""
    import jax

    calls = jax.new_ref(jax.numpy.zeros(()))

    def counting(x: Any) -> Any:
        calls[...] += 1.0
        return log_density(x)

    return counting, lambda: calls[...]
