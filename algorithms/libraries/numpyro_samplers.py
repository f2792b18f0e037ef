"""NumPyro's NUTS."""

from types import SimpleNamespace
from typing import Any, NamedTuple

from samplerbench.algorithms.libraries.jax_chains import ChainKernel
from samplerbench.algorithms.libraries.nuts_options import Depth, Warmup, nuts_of
from samplerbench.core.component import Probability


class _State(NamedTuple):
    numpyros: Any  # which holds its own key

    @property
    def position(self) -> Any:
        return self.numpyros.z


@nuts_of("numpyro")
def numpyro_nuts(
    log_density: Any,
    dim: int,
    step: float | None = None,
    max_depth: Depth = 10,
    warmup: Warmup = 160,
    acceptance: Probability = 0.8,
) -> ChainKernel:
    """NumPyro's NUTS, with its warm-up of step and diagonal mass unless it is given a step."""
    from numpyro.infer.hmc import hmc
    from numpyro.infer.util import ParamInfo

    begin, advance = hmc(lambda x: -log_density(x), algo="NUTS")
    adapts = step is None
    settings = {
        "num_warmup": warmup if adapts else 0,
        "step_size": 1.0 if adapts else step,
        "adapt_step_size": adapts,
        "adapt_mass_matrix": adapts,
        "target_accept_prob": acceptance,
        "trajectory_length": None,
        "max_tree_depth": max_depth,
    }

    def take_step(key: Any, state: _State) -> Any:
        # `advance` reads the settings that `begin` leaves in their closure. This call evaluates nothing.
        begin(
            ParamInfo(state.position, state.numpyros.potential_energy, state.numpyros.z_grad),
            rng_key=key,
            **settings,
        )
        moved = advance(state.numpyros)
        return _State(moved), SimpleNamespace(
            num_integration_steps=moved.num_steps, is_divergent=moved.diverging
        )

    return ChainKernel(lambda x, key: _State(begin(x, rng_key=key, **settings)), take_step)
