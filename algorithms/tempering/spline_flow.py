"""A FlowJAX bijection behind NumPy arrays. JAX is an extra, so it is imported on first use."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from samplerbench.core.arrays import Array


class _Model(NamedTuple):
    first_state: Any  # weights, and the optimiser's moments
    push: Any
    learn: Any


@cache
def _model(dim: int) -> _Model:
    import equinox
    import jax
    import optax
    import paramax
    from flowjax import bijections, distributions, flows

    layers = flows.masked_autoregressive_flow(
        jax.random.key(0),
        base_dist=distributions.StandardNormal((dim,)),
        transformer=bijections.RationalQuadraticSpline(knots=12, interval=4),
        flow_layers=2,
        nn_width=32,
        invert=False,  # drawing is then one pass through each network
    ).bijection
    flow = bijections.Chain([layers, bijections.Affine(np.zeros(dim), np.ones(dim))])
    weights, structure = equinox.partition(
        flow, equinox.is_inexact_array, is_leaf=lambda leaf: isinstance(leaf, paramax.NonTrainable)
    )
    # Clipping keeps one particle far up a steep wall from undoing the training.
    optimiser = optax.chain(optax.zero_nans(), optax.clip_by_global_norm(1.0), optax.scale_by_adam())

    def push(weights: Any, z: Any) -> Any:
        return jax.vmap(paramax.unwrap(equinox.combine(weights, structure)).transform_and_log_det)(z)

    def surrogate(weights: Any, z: Any, slope: Any) -> Any:
        """Has the gradient of KL(flow ‖ exp(−U)) where `slope` is ∇U at the draws, so JAX never sees U."""
        x, log_determinant = push(weights, z)
        return ((slope * x).sum(axis=1) - log_determinant).mean()

    def learn(weights: Any, moments: Any, z: Any, slope: Any, rate: Any) -> Any:
        direction, moments = optimiser.update(jax.grad(surrogate)(weights, z, slope), moments)
        return jax.tree.map(lambda weight, change: weight - rate * change, weights, direction), moments

    return _Model((weights, optimiser.init(weights)), jax.jit(push), jax.jit(learn))


def _float64() -> Any:
    import jax

    return jax.enable_x64(True)


class SplineFlow:
    """Two autoregressive layers of rational quadratic splines, then a shift and a scale."""

    def __init__(self, particles: int, dim: int) -> None:
        with _float64():
            self._model = _model(dim)
            self._weights, self._moments = self._model.first_state
            z = np.zeros((particles, dim))
            self._model.learn(self._weights, self._moments, z, z, 0.0)  # compiled before the clock starts
        self.push(z)

    def push(self, z: Array) -> tuple[Array, Array]:
        """The image of each row, and the log determinant of the Jacobian there."""
        with _float64():
            x, log_determinant = self._model.push(self._weights, z)
        return np.asarray(x), np.asarray(log_determinant)

    def learn(self, z: Array, slope: Array, rate: float) -> None:
        with _float64():
            self._weights, self._moments = self._model.learn(self._weights, self._moments, z, slope, rate)
