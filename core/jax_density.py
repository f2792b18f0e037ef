"""A JAX log density of one point as NumPy functions of many, and the reverse."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Error
from samplerbench.tracing.graph import Graph, Node, Untraceable, ancestors, unlikely_length
from samplerbench.tracing.purity import Reach
from samplerbench.tracing.recording import as_rows, recording, variable

# JAX compiles for each shape, and a sampler such as NUTS asks about any number of points.
_BATCHES = (256, 32, 4)
_ROUNDING = 1e-8

OfRows = Callable[[Array], Array]


class JaxDensity:
    """Double precision is on only within its calls, so the user's own JAX settings are left as they are."""

    def __init__(self, log_density: Callable[[Any], Any], dim: int) -> None:
        self.log_density, self.dim = log_density, dim

    def __getstate__(self) -> dict[str, Any]:
        return {"log_density": self.log_density, "dim": self.dim}

    @cached_property
    def _compiled(self) -> dict[tuple[bool, int], Any]:
        """All at once, and so before any clock starts. The keys are (for the gradient?, batch)."""
        import jax

        result = jax.eval_shape(self.log_density, np.zeros(self.dim))
        if getattr(result, "shape", None) != () or result.dtype != np.float64:
            raise Error(
                f"A JAX log density takes one point, ({self.dim},), and returns one float64, not {result}. "
                "Sum its terms, and cast nothing to float32."
            )
        functions = {False: self.log_density, True: jax.grad(self.log_density)}
        return {
            (wanted, batch): jax.jit(jax.vmap(function)).lower(np.zeros((batch, self.dim))).compile()
            for wanted, function in functions.items()
            for batch in _BATCHES
        }

    def _negated(self, x: Array, gradient: bool) -> Array:
        import jax

        values, done = np.empty(x.shape if gradient else len(x)), 0
        with jax.enable_x64(True):
            while (left := len(x) - done) > 0:
                batch = next((size for size in _BATCHES if 2 * left > size), _BATCHES[-1])
                rows = np.minimum(done + np.arange(batch), len(x) - 1)  # padded with the last point
                values[done : done + batch] = np.asarray(self._compiled[gradient, batch](x[rows]))[:left]
                done += batch
        return -values

    def potential(self, x: Array) -> Array:
        return self._negated(x, gradient=False)

    def gradient(self, x: Array) -> Array:
        return self._negated(x, gradient=True)


@dataclass(frozen=True)
class _Trace:
    """Equal ones get the same JAX function, so that what was compiled with it is used again."""

    dim: int
    digest: bytes
    point: Node = field(compare=False)
    values: tuple[Node, ...] = field(compare=False)  # V, and ∇V if it is traced


def _traced(functions: list[OfRows], dim: int) -> _Trace:
    """In one graph, so that V and ∇V share their work."""
    graph = Graph(chains=unlikely_length(dim))
    with recording(graph, Reach(tuple(functions))):
        x = variable(graph, (dim,))
        values = [as_rows(graph, f(np.copy(x)), (dim,) * order).node for order, f in enumerate(functions)]
    digest = hashlib.sha256(repr(values).encode())
    for node in ancestors(values):
        digest.update(f"{node!r}{node.kind}".encode())
        digest.update(node.detail.data if isinstance(node.detail, np.ndarray) else repr(node.detail).encode())
    return _Trace(dim, digest.digest(), x.node, tuple(values))


@lru_cache(maxsize=8)
def _replayed(trace: _Trace) -> Callable[[Any], Any]:
    """JAX's reverse mode lets a NaN out of the side of a `where` that was not chosen, and cannot undo a loop.

    So the gradient is the target's own, or else is found in forward mode if the trace holds one of those.
    """
    import jax

    from samplerbench.tracing.jax_replay import replay

    def negated(values: tuple[Node, ...], x: Any) -> list[Any]:
        return [-value for value in replay(values, {trace.point: x.reshape(trace.point.shape)})]

    def value(x: Any) -> Any:
        return negated(trace.values[:1], x)[0]

    def with_tangent(points: Any, tangents: Any) -> Any:
        (x,), (tangent,) = points, tangents
        primal, gradient = negated(trace.values, x) if trace.values[1:] else (value(x), jax.jacfwd(value)(x))
        return primal, (gradient * tangent).sum()

    function = value
    if trace.values[1:] or any(node.op in ("where", "repeat") for node in ancestors(trace.values)):
        (function := jax.custom_jvp(value)).defjvp(with_tangent)
    compiled = jax.jit(function, inline=True)

    def log_density(x: Any) -> Any:
        if np.shape(x) != (trace.dim,):
            raise Error(f"This log density takes one point, ({trace.dim},), not shape {np.shape(x)}.")
        # On JAX's own arrays the precision is the caller's, since x may have been rounded already.
        with jax.enable_x64(jax.config.jax_enable_x64 or not isinstance(x, jax.Array)):
            return compiled(jax.numpy.asarray(x, dtype=float))

    return log_density


@lru_cache(maxsize=8)
def _replayed_values(log_density: Any, dim: int, with_gradient: bool) -> tuple[Array, list[Array]]:
    """A few points, with V and ∇V there."""
    import jax

    x = np.random.default_rng(0).standard_normal((8, dim))
    with jax.enable_x64(True):
        both = jax.value_and_grad(log_density) if with_gradient else lambda x: [log_density(x)]
        compiled = jax.jit(jax.vmap(both)).lower(x).compile()
        with jax.ensure_compile_time_eval():  # the caller may be tracing
            return x, [-np.asarray(values) for values in compiled(x)]


@np.errstate(all="ignore")
def _require_same_values(log_density: Any, functions: list[OfRows], dim: int) -> None:
    """Code can tell a tracer from an array, as by `isinstance`."""
    x, found = _replayed_values(log_density, dim, len(functions) > 1)
    for function, values in zip(functions, found, strict=True):
        expected = function(x.copy())
        scale = 1 + np.abs(expected[np.isfinite(expected)]).max(initial=0)
        if not np.allclose(values, expected, rtol=0, atol=_ROUNDING * scale, equal_nan=True):
            raise Untraceable("its trace and the function itself gave different results")


def replayed_log_density(potential: OfRows, gradient: OfRows | None, dim: int) -> Callable[[Any], Any]:
    """−V as a JAX function of one point. Raises `Untraceable` for V alone, since JAX can find ∇V."""
    try:
        trace = _traced(functions := [potential] if gradient is None else [potential, gradient], dim)
    except Untraceable:
        trace = _traced(functions := [potential], dim)
    log_density = _replayed(trace)
    if Reach(tuple(functions)).users_code:
        _require_same_values(log_density, functions, dim)
    return log_density
