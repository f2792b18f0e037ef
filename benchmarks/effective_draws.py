"""Effective draws a second of our NUTS, NumPyro's and nutpie's, with 4 chains, after the warm-up.

python benchmarks/effective_draws.py [--cpu-time] [TARGET ...]

All learn a diagonal mass in 1,000 steps, aim at an acceptance of 0.8, and compute in float64. The ESS is
ArviZ's bulk ESS of the worst coordinate. The target `pymc` is a PyMC model, and needs PyMC and nutpie.
"""

import argparse
import time
from functools import partial
from typing import NamedTuple

import arviz
import jax
import numpy as np
import numpyro
from numpyro.infer.hmc import hmc

import samplerbench as sb
from samplerbench.core.start import start_points
from samplerbench.engine.driver import Chains

TARGETS = (
    *("brownian-motion", "item-response", "stochastic-volatility", "cox-process"),
    *("sparse-logistic-regression", "phi-four", "pymc"),
)
CHAINS, WARMUP, DRAWS, ACCEPTANCE, SEEDS = 4, 1000, 1000, 0.8, 3
CHAIN_METHODS = {
    "sequential": lambda chain: jax.jit(partial(jax.lax.map, chain)),
    "vectorized": lambda chain: jax.jit(jax.vmap(chain)),
    "parallel": jax.pmap,
}


class Timed(NamedTuple):
    draws: np.ndarray  # (chain, draw, dim), on the natural scale
    seconds: float
    evaluations: float  # of all chains


def ours(target, clock):
    nuts = sb.algorithm("nuts", warmup=WARMUP, mass="diagonal", acceptance=ACCEPTANCE).prepared(target)
    for seed in range(SEEDS):
        ensemble = Chains(nuts, target, start_points(None, target, CHAINS, seed), seed).ensemble
        ensemble.advance(WARMUP)
        draws, began = np.empty((CHAINS, DRAWS, target.free.dim)), clock()
        ensemble.advance(DRAWS, draws)
        seconds, evaluations = clock() - began, ensemble.evaluations - ensemble.warmup_evaluations
        yield Timed(target.to_natural(draws), seconds, CHAINS * evaluations)


def numpyros(target, log_density, method, clock):
    """Its kernel under one compiled loop, without the progress bar and the tracing of `MCMC.run`."""
    init, sample = hmc(lambda z: -log_density(z), algo="NUTS")

    def begin(z, key):
        return init(z, WARMUP, target_accept_prob=ACCEPTANCE, dense_mass=False, rng_key=key)

    def step(state, _):
        state = sample(state)
        return state, (state.z, state.num_steps)

    assert WARMUP == DRAWS  # so that the warm-up compiles the loop that is then timed
    advance = CHAIN_METHODS[method](lambda state: jax.lax.scan(step, state, length=DRAWS))
    begin_all = jax.jit(jax.vmap(begin))
    for seed in range(SEEDS):
        start = target.to_free(start_points(None, target, CHAINS, seed))
        states = jax.device_get(begin_all(start, jax.random.split(jax.random.PRNGKey(seed), CHAINS)))
        states = jax.device_get(advance(states)[0])
        began = clock()
        draws, leapfrogs = jax.device_get(advance(states)[1])
        seconds = clock() - began
        yield Timed(target.to_natural(draws), seconds, leapfrogs.sum())


def nutpies(model, clock):
    """Its time is that of a whole run, less that of the same warm-up with one draw."""
    import nutpie

    sample = partial(
        nutpie.sample,
        nutpie.compile_pymc_model(model),
        chains=CHAINS,
        tune=WARMUP,
        target_accept=ACCEPTANCE,
        progress_bar=False,
    )
    for seed in range(SEEDS):
        times = [clock()]
        for draws in (1, DRAWS + 1):
            sample(draws=draws, seed=seed, return_raw_trace=True)
            times.append(clock())
        trace = sample(draws=DRAWS, seed=seed)
        parts = [trace.posterior[each.name].values.reshape(CHAINS, DRAWS, -1) for each in model.free_RVs]
        leapfrogs = trace.sample_stats["n_steps"].values.sum()
        yield Timed(np.concatenate(parts, axis=2), np.diff(times, 2).item(), leapfrogs)


def varying_intercepts():
    """A regression of 900 observations in 85 groups, as large as the radon model of the textbooks."""
    import pymc

    rng = np.random.default_rng(0)
    group, x = rng.integers(85, size=900), rng.standard_normal(900)
    y = rng.normal(1 + 0.3 * rng.standard_normal(85)[group] - 0.6 * x, 0.7)
    with pymc.Model() as model:
        mean, slope = pymc.Normal("mean", 0, 5), pymc.Normal("slope", 0, 5)
        spread, noise = pymc.HalfNormal("spread", 2), pymc.HalfNormal("noise", 2)
        intercepts = mean + spread * pymc.Normal("effects", shape=85)
        pymc.Normal("y", intercepts[group] + slope * x, noise, observed=y)
    return model


def flat_log_density(model, target):
    """PyMC's own JAX form of the model, as a function of one free point."""
    from pymc.sampling.jax import get_jaxified_logp

    log_density, point = get_jaxified_logp(model), model.initial_point()
    shapes = [point[variable.name].shape for variable in model.value_vars]
    ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])
    assert ends[-1] == target.free.dim
    return lambda z: log_density(list(map(jax.numpy.reshape, jax.numpy.split(z, ends[:-1]), shapes)))


def contenders(name, methods, clock):
    if name == "pymc":
        target = sb.Target.from_pymc(model := varying_intercepts())
        log_density, others = flat_log_density(model, target), {"nutpie": nutpies(model, clock)}
    else:
        target, others = sb.target(name), {}
        log_density = target.jax_log_density()
    peers = {f"NumPyro, {method}": numpyros(target, log_density, method, clock) for method in methods}
    return {"ours": ours(target, clock)} | peers | others


def least_ess(draws):
    return float(arviz.ess(arviz.convert_to_dataset(draws)).to_dataarray().min())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=TARGETS)
    parser.add_argument("--method", action="append", choices=CHAIN_METHODS, help="of NumPyro; all by default")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine; threads gain nothing")
    options = parser.parse_args()
    numpyro.set_host_device_count(CHAINS)
    numpyro.enable_x64()
    clock = time.process_time if options.cpu_time else time.perf_counter
    print("| Target | Sampler | ESS a second | Ours over it | µs an evaluation | Evaluations for an ESS |")
    print("|---" * 6 + "|")
    for name in options.targets:
        rates = {}
        for sampler, runs in contenders(name, options.method or CHAIN_METHODS, clock).items():
            ess, seconds, evaluations = np.sum([(least_ess(run.draws), *run[1:]) for run in runs], axis=0)
            rates[sampler] = ess / seconds
            print(
                f"| `{name}` | {sampler} | {rates[sampler]:,.0f} | {rates['ours'] / rates[sampler]:.2f} "
                f"| {1e6 * seconds / evaluations:.2f} | {evaluations / ess:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
