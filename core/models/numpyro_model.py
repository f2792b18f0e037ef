import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Error
from samplerbench.core.extras import require_libraries
from samplerbench.core.jax_density import JaxDensity
from samplerbench.core.models.model import CompiledModel, coordinate_names, refuse_discrete

Shapes = Mapping[str, tuple[int, ...]]

_AT_ONCE = 256  # points, since JAX compiles for each shape


def _split(flat: Any, shapes: Shapes) -> dict[str, Any]:
    ends = np.cumsum([math.prod(shape) for shape in shapes.values()]).tolist()
    pieces = zip(shapes.items(), [0, *ends], ends, strict=False)
    return {name: flat[first:stop].reshape(shape) for (name, shape), first, stop in pieces}


def _joined(values: Mapping[str, Any], shapes: Shapes) -> Any:
    import jax.numpy as jnp

    return jnp.concatenate([jnp.ravel(values[name]) for name in shapes])


def _of_rows(function: Callable[[Any], Any]) -> Callable[[Array], Array]:
    import jax

    compiled = jax.jit(jax.vmap(function))

    def apply(points: Array) -> Array:
        padded = np.resize(points, (max(1, -(-len(points) // _AT_ONCE)), _AT_ONCE, points.shape[1]))
        with jax.enable_x64(True):
            return np.concatenate([compiled(part) for part in padded])[: len(points)]

    return apply


class NumPyroModel(CompiledModel):
    def __init__(
        self, model: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> None:
        require_libraries(["jax", "numpyro"], "Target.from_numpyro")
        import jax
        from numpyro import handlers
        from numpyro.distributions import biject_to
        from numpyro.infer import init_to_feasible

        if not callable(model):
            raise Error(f"Target.from_numpyro takes the model's function, not {model!r}.")
        self._call = model, arguments, keywords
        with jax.enable_x64(True):
            placed = handlers.substitute(handlers.seed(model, 0), substitute_fn=init_to_feasible)
            sites = handlers.trace(placed).get_trace(*arguments, **keywords).values()
        for site in sites:
            if site["type"] == "plate" and site["args"][1] not in (None, site["args"][0]):
                raise Error(
                    f"The plate {site['name']} subsamples its data, so the density is random. Use all."
                )
        latent = {s["name"]: s for s in sites if s["type"] == "sample" and not s["is_observed"]}
        if discrete := [name for name, site in latent.items() if site["fn"].support.is_discrete]:
            refuse_discrete(discrete)
        if not latent:
            raise Error("The model has no latent variables, so there is nothing to sample.")
        self._shapes = {name: np.shape(site["value"]) for name, site in latent.items()}
        with jax.enable_x64(True):  # in which the bounds were made
            self._free_shapes = {
                name: biject_to(latent[name]["fn"].support).inverse_shape(shape)
                for name, shape in self._shapes.items()
            }
        self.names = coordinate_names(self._shapes)
        self.free_dim = sum(map(math.prod, self._free_shapes.values()))

    def log_density(self, z: Any) -> Any:
        from numpyro.infer.util import potential_energy

        return -potential_energy(*self._call, _split(z, self._free_shapes))

    def _natural(self, z: Any) -> Any:
        from numpyro.infer.util import constrain_fn

        return constrain_fn(*self._call, _split(z, self._free_shapes))

    @cached_property
    def _density(self) -> JaxDensity:
        return JaxDensity(self.log_density, self.free_dim)

    @cached_property
    def _maps(self) -> tuple[Callable[[Array], Array], ...]:
        from numpyro.infer.util import log_density, unconstrain_fn

        return (
            _of_rows(lambda z: _joined(self._natural(z), self._shapes)),
            _of_rows(lambda x: _joined(unconstrain_fn(*self._call, _split(x, self._shapes)), self._shapes)),
            _of_rows(lambda z: -log_density(*self._call, self._natural(z))[0]),
        )

    def free_potential(self, z: Array) -> Array:
        return self._density.potential(z)

    def free_gradient(self, z: Array) -> Array:
        return self._density.gradient(z)

    def constrain(self, z: Array) -> Array:
        return self._maps[0](z)

    def unconstrain(self, x: Array) -> Array:
        return self._maps[1](x)

    def plain_potential(self, z: Array) -> Array:
        return self._maps[2](z)
