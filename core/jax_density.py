"""A JAX log density of one point, as NumPy functions of many."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Error

# JAX compiles for each shape, and a sampler such as NUTS asks about any number of points.
_BATCHES = (256, 32, 4)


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
