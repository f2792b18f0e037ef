"""BlackJAX's NUTS, MALA and MCLMC."""

import math
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from samplerbench.algorithms.libraries.jax_chains import ChainKernel
from samplerbench.algorithms.libraries.jax_kernel import jax_kernel
from samplerbench.algorithms.libraries.nuts_options import Depth, Warmup, nuts_of
from samplerbench.algorithms.overdamped.mala import mala_step
from samplerbench.core.component import Probability
from samplerbench.core.errors import Error, Unsupported

_MCLMC_COST = 2  # evaluations in a step of its default integrator, McLachlan's


class _Tuned(NamedTuple):
    """A sampler's state, with the parameters that its chain has found."""

    inner: Any
    tuning: Any

    @property
    def position(self) -> Any:
        return self.inner.position


class _Windows(NamedTuple):
    steps_taken: Any
    step: Any
    averaging: Any
    mass: Any


def _nuts_with_warmup(
    log_density: Any, dim: int, warmup: int, max_depth: int, acceptance: float
) -> ChainKernel:
    """`window_adaptation` cannot stop at a budget, so its parts are run here a step at a time."""
    import blackjax
    import jax
    import jax.numpy as jnp
    from blackjax.adaptation.mass_matrix import mass_matrix_adaptation
    from blackjax.adaptation.step_size import dual_averaging_adaptation
    from blackjax.adaptation.window_adaptation import build_schedule

    kernel = blackjax.nuts.build_kernel()
    begin_mass, add_point, estimate_mass = mass_matrix_adaptation(is_diagonal_matrix=True)
    begin_step, add_acceptance, settled_step = dual_averaging_adaptation(acceptance)

    def init(x: Any) -> _Tuned:
        return _Tuned(blackjax.nuts.init(x, log_density), _Windows(0, 1.0, begin_step(1.0), begin_mass(dim)))

    def adapt(tuning: _Windows, x: Any, accepted: Any) -> _Windows:
        slow, window_ends = build_schedule(warmup)[tuning.steps_taken] > 0
        averaging = add_acceptance(tuning.averaging, accepted)
        mass = jax.lax.cond(slow, lambda: add_point(tuning.mass, x), lambda: tuning.mass)
        averaging, mass = jax.lax.cond(
            window_ends,
            lambda: (begin_step(settled_step(averaging)), estimate_mass(mass)),
            lambda: (averaging, mass),
        )
        taken = tuning.steps_taken + 1
        step = jnp.where(taken == warmup, settled_step(averaging), jnp.exp(averaging.log_step_size))
        return _Windows(taken, step, averaging, mass)

    def step(key: Any, state: _Tuned) -> Any:
        tuning = state.tuning
        inner, info = kernel(
            key, state.inner, log_density, tuning.step, tuning.mass.inverse_mass_matrix, max_depth
        )
        tuning = jax.lax.cond(
            tuning.steps_taken < warmup,
            lambda: adapt(tuning, inner.position, info.acceptance_rate),
            lambda: tuning,
        )
        return _Tuned(inner, tuning), info

    return ChainKernel(init, step)


@nuts_of("blackjax")
def blackjax_nuts(
    log_density: Any,
    dim: int,
    step: float | None = None,
    max_depth: Depth = 10,
    warmup: Warmup = 160,
    acceptance: Probability = 0.8,
) -> Any:
    """BlackJAX's NUTS, with its window adaptation of step and diagonal mass unless it is given a step."""
    import blackjax
    import jax.numpy as jnp

    if step is None:
        return _nuts_with_warmup(log_density, dim, warmup, max_depth, acceptance)
    return blackjax.nuts(log_density, step, jnp.ones(dim), max_num_doublings=max_depth)


@jax_kernel(needs="gradient", libraries="blackjax", default_step=mala_step, promise="keeps-target")
def blackjax_mala(log_density: Any, dim: int, step: float | None = None) -> Any:
    """BlackJAX's MALA. Its `step` means what ours does."""
    import blackjax

    return blackjax.mala(log_density, step)


def _mclmc_with_tuning(log_density: Any, planned_steps: int) -> ChainKernel:
    """The library spends a third of the planned steps on finding the step, the length and a mass."""
    import blackjax
    import jax

    kernel = blackjax.mclmc.build_kernel()

    def init(x: Any, key: Any) -> _Tuned:
        first_key, tuning_key = jax.random.split(key)
        state = blackjax.mclmc.init(x, log_density, first_key)
        return _Tuned(
            *blackjax.mclmc_find_L_and_step_size(kernel, planned_steps, state, tuning_key, log_density)[:2]
        )

    def step(key: Any, state: _Tuned) -> Any:
        found = state.tuning
        inner, info = kernel(
            key, state.inner, log_density, found.inverse_mass_matrix, found.L, found.step_size
        )
        return _Tuned(inner, found), info

    return ChainKernel(init, step)


@jax_kernel(needs="gradient", libraries="blackjax", adapts=("step", "length"), promise="bias-vanishes")
def blackjax_mclmc(
    log_density: Any,
    dim: int,
    evaluations: int,
    step: float | None = None,
    length: Annotated[float | None, Field(gt=0, allow_inf_nan=False)] = None,
) -> Any:
    """BlackJAX's MCLMC, with its tuning of step, length and diagonal mass unless it is given a step."""
    import blackjax

    if dim < 2:
        raise Unsupported("blackjax-mclmc needs at least 2 dimensions, and this target has 1.")
    if step is not None:
        return blackjax.mclmc(log_density, math.sqrt(dim) if length is None else length, step)
    if length is not None:
        raise Error(
            "blackjax-mclmc finds its step and length together. Give a step too, or leave out length."
        )
    return _mclmc_with_tuning(log_density, max(1, int(evaluations) // _MCLMC_COST))
