"""The adapters, against each library run on its own."""

import time
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest

import samplerbench as sb
from samplerbench.conformance.algorithms import check_algorithm
from samplerbench.core import extras
from samplerbench.core.errors import Unsupported
from samplerbench.engine.driver import Chains
from samplerbench.engine.meter import MeteredTarget
from samplerbench.studies.plan import make_plan

ADAPTERS = ["blackjax-mala", "blackjax-mclmc", "blackjax-nuts", "emcee", "numpyro-nuts"]
TARGET = "gaussian:dim=3,condition=9"
PRECISIONS = np.array([1.0, 3.0, 9.0])
CHAINS = 64
START = np.random.default_rng(0).normal(size=(CHAINS, 3))


def log_density(x):
    return -(PRECISIONS * x**2).sum() / 2


@pytest.fixture
def jax():
    pytest.importorskip("blackjax")
    pytest.importorskip("numpyro")
    return pytest.importorskip("jax")


def first_steps(spec, steps, target=TARGET, budget=0):
    """(chain, step, dim), and all the evaluations that the harness charged for them."""
    meter = MeteredTarget(sb.target(target), CHAINS)
    draws = [x.copy() for x in islice(sb.algorithm(spec).run(meter, START, budget, 7), steps)]
    return np.stack(draws, axis=1), meter.evaluations


def on_each_chain(jax, chain):
    with jax.enable_x64(True):
        keys = jax.random.split(jax.random.PRNGKey(7), CHAINS)
        return jax.tree.map(np.asarray, jax.jit(jax.vmap(chain))(keys, START))


@pytest.mark.parametrize("name", ADAPTERS)
def test_a_missing_extra_names_its_command_and_changes_the_cells_key(name, monkeypatch):
    study = {"algorithms": [name], "targets": ["gaussian"]}
    monkeypatch.setattr(extras, "_version", lambda library: "1.0")
    installed = make_plan(study).cells[0].key
    monkeypatch.setattr(extras, "_version", lambda library: None)
    with pytest.raises(Unsupported, match=r"pip install .*/.*\[(jax|emcee)\]"):
        sb.sample(name, TARGET, evaluations=100)
    assert make_plan(study).cells[0].key != installed


@pytest.mark.parametrize(
    "spec", ["emcee:stretch=1", "numpyro-nuts:warmup=2.5", "blackjax-mclmc:length=0", "blackjax-mala:step=-1"]
)
def test_bad_parameters_are_refused_with_or_without_the_library(spec):
    with pytest.raises(sb.Error, match="not valid"):
        sb.algorithm(spec)


@pytest.mark.extras
@pytest.mark.slow
def test_blackjax_nuts_is_its_window_adaptation_at_its_own_leapfrog_count(jax):
    import blackjax

    def chain(key, x):
        (state, found), info = blackjax.window_adaptation(blackjax.nuts, log_density).run(key, x, 24)
        after, last = blackjax.nuts(log_density, **found).step(jax.random.fold_in(key, 24), state)
        leapfrogs = info.info.num_integration_steps.sum() + last.num_integration_steps
        return info.state.position, after.position, leapfrogs

    warming, after, leapfrogs = on_each_chain(jax, chain)
    draws, charged = first_steps("blackjax-nuts:warmup=24", 25)
    np.testing.assert_allclose(draws, np.concatenate([warming, after[:, None]], axis=1), atol=1e-7)
    assert leapfrogs.max() > 1.3 * leapfrogs.min()  # so chains did wait for each other
    assert charged == CHAINS + leapfrogs.sum()


@pytest.mark.extras
def test_a_chain_is_not_charged_for_waiting(jax):
    @sb.jax_kernel
    def uneven(log_density, dim):
        """Its loop has a length of each chain's own, as NUTS' has, and compiles much sooner."""

        def step(key, x):
            count = 1 + (x[0] > 0).astype(int)
            moved = jax.lax.fori_loop(0, count, lambda k, y: y + 0.01 * jax.grad(log_density)(y), x)
            return moved, SimpleNamespace(num_integration_steps=count)

        return SimpleNamespace(init=lambda x: x, step=step)

    assert first_steps(uneven, 3)[1] == 3 * (CHAINS + (START[:, 0] > 0).sum())


@pytest.mark.extras
@pytest.mark.slow
def test_numpyro_nuts_is_its_own_run_at_its_own_leapfrog_count(jax):
    from numpyro.infer.hmc import hmc

    def chain(key, x):
        begin, advance = hmc(lambda x: -log_density(x), algo="NUTS")
        first_key = jax.random.fold_in(key, 2**32 - 1)

        def step(state, _):
            state = advance(state)
            return state, (state.z, state.num_steps)

        return jax.lax.scan(step, begin(x, 24, trajectory_length=None, rng_key=first_key), length=30)[1]

    positions, leapfrogs = on_each_chain(jax, chain)
    draws, charged = first_steps("numpyro-nuts:warmup=24", 30)
    np.testing.assert_allclose(draws, positions, atol=1e-7)
    assert charged == CHAINS + leapfrogs.sum()


@pytest.mark.extras
@pytest.mark.slow
def test_blackjax_mclmc_tunes_itself_within_the_budget(jax):
    run = sb.sample("blackjax-mclmc", "gaussian:dim=10,condition=100", chains=512, evaluations=1000)
    assert run.evaluations == 999  # the start, and two for each step
    assert run.steps == 499 - (50 + 50 + 17 + 50)
    variances = run.positions.var(axis=0) / sb.target("gaussian:dim=10,condition=100").variance
    assert np.abs(variances - 1).max() < 4 * np.sqrt(2 / 512)
    with pytest.raises(Unsupported, match="2 dimensions"):
        sb.sample("blackjax-mclmc", "gaussian", evaluations=100)


@pytest.mark.extras
def test_one_compilation_serves_every_step_and_budget_and_is_not_timed(jax):
    from samplerbench.algorithms.libraries.jax_chains import _COMPILED

    _COMPILED.clear()
    began = time.perf_counter()
    first = sb.sample("blackjax-mala", TARGET, chains=CHAINS, evaluations=2)
    assert first.seconds < (time.perf_counter() - began) / 2
    run = sb.sample("blackjax-mala:step=0.2", TARGET, chains=CHAINS, evaluations=1500, keep=9)
    assert len(_COMPILED) == 1
    assert (run.evaluations, run.steps, run.draws.shape) == (1500, 1499, (CHAINS, 9, 3))
    assert (run.positions != run.positions.astype(np.float32)).all()
    assert not jax.config.jax_enable_x64


def called_back(calls):
    """TARGET, in functions that cannot be traced."""

    def gradient(x):
        calls.append(len(x))
        if len(calls) > 10_000:
            raise ZeroDivisionError("mine")
        return PRECISIONS * x

    return sb.Target.from_functions(3, lambda x: np.asarray(x) ** 2 @ PRECISIONS / 2, gradient)


@pytest.mark.extras
def test_a_target_that_is_not_traced_is_called_back_which_is_said(jax):
    method, target = sb.algorithm("blackjax-mala:step=0.1"), called_back(calls := [])
    (native, charged), (found, also_charged) = (first_steps(method, 9, each) for each in (TARGET, target))
    np.testing.assert_allclose(found, native, atol=1e-12)
    assert charged == also_charged == sum(calls) == 10 * CHAINS
    assert "leaves compiled JAX" in method.overhead_on(target)
    assert not method.overhead_on(sb.target(TARGET))
    assert not method.overhead_on(sb.Target.from_jax(3, log_density))
    calls += [0] * 10_000
    with pytest.raises(ZeroDivisionError, match="mine"):
        first_steps(method, 1, target)


@sb.jax_kernel
def users(log_density, dim, step=0.2, which="nuts"):
    import blackjax
    import jax.numpy as jnp
    from blackjax.mcmc.integrators import mclachlan

    def warmed():
        def init(x, key):
            return blackjax.window_adaptation(blackjax.nuts, log_density).run(key, x, 20)[0].state

        return SimpleNamespace(init=init, step=kernels["nuts"]().step)

    kernels = {
        "nuts": lambda: blackjax.nuts(log_density, step, jnp.ones(dim)),
        "two-stage": lambda: blackjax.nuts(log_density, step, jnp.ones(dim), integrator=mclachlan),
        "hmc": lambda: blackjax.hmc(log_density, float(step), jnp.ones(dim), 5),
        "dynamic": lambda: blackjax.dynamic_hmc(log_density, step, jnp.ones(dim)),
        "warmed": warmed,
        "slice": lambda: blackjax.elliptical_slice(log_density, mean=jnp.zeros(dim), cov=jnp.ones(dim)),
    }
    return kernels[which]()


@pytest.mark.extras
@pytest.mark.slow
@pytest.mark.parametrize(
    "spec",
    [
        *(f"users:which={which}" for which in ("two-stage", "hmc", "dynamic", "warmed", "slice")),
        *("blackjax-nuts", "numpyro-nuts", "blackjax-mclmc", "blackjax-mclmc:step=0.3"),
    ],
)
def test_a_chain_is_charged_the_calls_that_it_really_makes(jax, spec):
    points = []

    def potential(x):
        points.append(x.copy())
        return x**2 @ PRECISIONS / 2

    name, _, options = spec.partition(":which=")
    method = sb.algorithm(users(which=options) if options else name)
    meter = MeteredTarget(sb.Target.from_functions(3, potential, lambda x: PRECISIONS * x), 1)
    next(draws := method.run(meter, START[:1], 0 if options else 200, 7))
    while meter.evaluations < 400:
        next(draws)
    assert meter.evaluations == len(points)


@pytest.mark.extras
@pytest.mark.slow
def test_a_users_blackjax_nuts_is_charged_what_ours_is(jax):
    start = sb.target(TARGET).draw(1024)
    theirs = sb.sample(users, TARGET, start=start, evaluations=200)
    ours = sb.sample("nuts:step=0.2", TARGET, start=start, steps=theirs.steps)
    assert theirs.evaluations == pytest.approx(ours.evaluations, rel=0.02)


@pytest.mark.extras
def test_the_cost_of_a_program_follows_its_points_loops_and_derivatives(jax):
    from samplerbench.algorithms.libraries.jax_counts import Irregular, cost_of, marked

    f, lax = marked(log_density), jax.lax

    def cost(function):
        return cost_of(jax.make_jaxpr(function)(np.ones(3)).jaxpr, 3)

    def descend(x):
        return lax.while_loop(lambda y: y[0] > 0.1, lambda y: y + 0.1 * jax.grad(f)(y + jax.grad(f)(y)), x)

    assert cost(lambda x: (f(x), jax.grad(f)(x), f(2 * x))) == (2, 0)
    assert cost(lambda x: jax.vmap(f)(x * np.ones((5, 1)))) == (5, 0)
    assert cost(jax.hessian(f)) == (3, 0)
    assert cost(lambda x: lax.fori_loop(0, 4, lambda k, y: y + f(y), descend(x))) == (4, 2)
    for irregular in (lambda x: descend(descend(x)), lambda x: lax.cond(x[0] > 0, f, lambda y: y[0], x)):
        with pytest.raises(Irregular):
            cost(irregular)


@pytest.mark.extras
def test_a_function_that_gives_no_kernel_is_told_so(jax):
    with pytest.raises(sb.Error, match=r"\(log_density, dim\)"):
        sb.jax_kernel(lambda log_density, step=0.1: None)

    @sb.jax_kernel
    def nothing(log_density, dim, step=0.1):
        return None

    with pytest.raises(sb.Error, match="`init` and `step`"):
        sb.sample(nothing, TARGET, evaluations=5)


@pytest.mark.extras
def test_emcee_is_its_own_run_at_one_evaluation_a_step():
    emcee = pytest.importorskip("emcee")
    sampler = emcee.EnsembleSampler(CHAINS, 3, log_density)
    sampler.run_mcmc(emcee.State(START, random_state=np.random.RandomState(7).get_state()), 20)
    draws, charged = first_steps("emcee", 20)
    np.testing.assert_allclose(draws, sampler.get_chain().swapaxes(0, 1))
    assert charged == 21 * CHAINS
    for options, cause in [({"chains": 5}, "at least 6 chains"), ({"start": 1.0}, "subspace")]:
        with pytest.raises(Unsupported, match=cause):
            sb.sample("emcee", TARGET, evaluations=9, **options)


def progress(spec, target, start, seed):
    """The mean cost of a chain and the positions, after each step."""
    algorithm = sb.algorithm(spec)
    if algorithm.kind == "external":
        meter = MeteredTarget(target, len(start))
        yield from ((meter.evaluations / len(start), x) for x in algorithm.run(meter, start, 0, seed))
    ensemble = Chains(algorithm.prepared(target), target, start, seed).ensemble
    while True:
        ensemble.advance(1)
        yield ensemble.evaluations, ensemble.positions()


def evaluations_to_settle(spec, target, seed):
    """From 3 standard deviations out, until the mean of the softest coordinate is within a half."""
    start, deviation = (
        target.draw(256, seed) + 3 * np.sqrt(target.truth.variance),
        np.sqrt(target.truth.variance[0]),
    )
    before = (0.0, 3.0)
    for cost, x in progress(spec, target, start, seed):
        if (error := x[:, 0].mean() / deviation) < 0.5:
            return np.interp(0.5, [error, before[1]], [cost, before[0]])
        before = (cost, error)
    raise AssertionError


@pytest.mark.extras
@pytest.mark.slow
@pytest.mark.parametrize("target", ["gaussian:dim=10,condition=100", "log-cosh:dim=10,condition=10"])
@pytest.mark.parametrize(("method", "steps"), [("mala", (0.008, 0.04)), ("nuts", (0.1, 0.25))])
def test_ours_need_the_evaluations_of_blackjax_at_equal_settings(jax, method, steps, target):
    step, seeds = steps[target.startswith("log-cosh")], range(16)
    specs = [f"{method}:step={step}", f"blackjax-{method}:step={step}", f"{method}:step={0.7 * step}"]
    costs = np.array([[evaluations_to_settle(spec, sb.target(target), k) for k in seeds] for spec in specs])
    (ours, theirs, slower), errors = costs.mean(axis=1), costs.std(axis=1, ddof=1) / np.sqrt(len(seeds))
    print(f"\n{specs[0]} on {target}: {ours:.1f} ± {errors[0]:.1f}, BlackJAX {theirs:.1f} ± {errors[1]:.1f}")
    assert abs(ours - theirs) < 3.5 * np.hypot(errors[0], errors[1])
    assert slower - theirs > 3.5 * np.hypot(errors[2], errors[1])  # a smaller step would show


@pytest.mark.extras
@pytest.mark.slow
@pytest.mark.parametrize("name", ADAPTERS)
def test_every_adapter_keeps_its_promise(name):
    pytest.importorskip(name.partition("-")[0])
    findings = check_algorithm(sb.algorithm(name))
    assert [found for found in findings if not found.passed] == []
    assert not any(found.detail.startswith("cannot tell") for found in findings if "log-cosh" in found.check)
