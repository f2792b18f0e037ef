"""What compiles, what does not and why, and that either way a step gives what NumPy gives."""

import itertools
import math
import random
import traceback
from dataclasses import dataclass

import numpy as np
import pytest
import scipy.stats

import samplerbench as sb
from samplerbench.conformance.targets import check_target
from samplerbench.engine import compiling
from samplerbench.runtime import kernel
from samplerbench.tracing.graph import Untraceable

TARGET = "two-gaussians:dim=3"
CALLS = 0


def run(step, target=TARGET, **options):
    algorithm = sb.sampler(step) if not isinstance(step, type | str | sb.Algorithm) else step
    return sb.sample(algorithm, target, **{"chains": 70, "steps": 12} | options)


@pytest.fixture
def in_numpy(monkeypatch):
    """A run in which nothing is traced."""

    def refuse(*_):
        raise Untraceable("the test says so")

    def run_in_numpy(*arguments, **options):
        with monkeypatch.context() as patch:
            patch.setattr(compiling, "compiled_ensemble", refuse)
            return run(*arguments, **options)

    return run_in_numpy


def ula(x, target, noise, step=0.1):
    return x - step * target.gradient(x) + np.sqrt(2 * step) * noise.normal(x.shape)


def naive_mala(x, target, noise, step=0.3):
    y = x - step * target.gradient(x) + np.sqrt(2 * step) * noise.normal(x.shape)
    forth, back = y - x + step * target.gradient(x), x - y + step * target.gradient(y)
    log_ratio = target.potential(x) - target.potential(y) + np.sum(forth**2 - back**2, axis=1) / (4 * step)
    return np.where((np.log(noise.uniform(len(x))) < log_ratio)[:, None], y, x)


def masked_rwm(x, target, noise, step=1.0):
    y, x = x + step * noise.normal(x.shape), x.copy()
    accepted = noise.uniform(x.shape[0]) < np.exp(target.potential(x) - target.potential(y))
    x[accepted] = y[accepted]
    return x


def lazy_ula(x, target, noise, step=0.1):
    return np.where(noise.uniform((len(x), 1)) < 0.5, ula(x, target, noise, step), x)


def heun(x, target, noise, index, step=0.1):
    h = step / np.sqrt(1 + index)
    kick = np.sqrt(2 * h) * noise.normal(x.shape)
    guess = x - h * target.free.gradient(x) + kick
    return x - h / 2 * (target.gradient(x) + target.gradient(guess)) + kick


def resting_descent(x, target, noise, step=0.9):
    gradient = target.gradient(x)
    return x - step * gradient * (abs(gradient) > 1e-3)


@pytest.mark.parametrize("chains", [1, 3, 70])
@pytest.mark.parametrize("step", [ula, naive_mala, masked_rwm, lazy_ula, heun, resting_descent])
def test_a_plain_step_compiles_and_is_charged_as_in_numpy(step, chains, in_numpy):
    compiled, expected = run(step, chains=chains), in_numpy(step, chains=chains)
    assert (compiled.compiled, compiled.not_compiled, expected.compiled) == (True, {}, False)
    np.testing.assert_allclose(compiled.positions, expected.positions, rtol=1e-10)
    assert (compiled.evaluations, compiled.acceptance) == pytest.approx(
        (expected.evaluations, expected.acceptance)
    )
    assert compiled.evaluations > 0


def test_a_users_mala_is_ours():
    theirs, ours = run(naive_mala), run("mala:step=0.3")
    np.testing.assert_allclose(theirs.positions, ours.positions, rtol=1e-10)
    assert theirs.evaluations == ours.evaluations == 13


@dataclass
class Tally:
    calls: int = 0

    def next(self):
        self.calls += 1
        return self.calls


def impure_steps(folder):
    """Made afresh for each run, since each keeps a state. With the line that stops it."""
    count, counts, array, tally, numbers = 0, [], np.zeros(1), Tally(), itertools.count()
    rng, file = np.random.default_rng(0), folder / "shift.txt"
    file.write_text("0.5")
    globals()["CALLS"] = 0
    np.random.seed(0)  # noqa: NPY002
    random.seed(0)

    def closure(x, target, noise):
        nonlocal count
        count += 1
        return x + count

    def module_counter(x, target, noise):
        global CALLS
        CALLS += 1
        return x + (CALLS > 5)

    def appending(x, target, noise):
        counts.append(1)
        return x + len(counts)

    def array_counter(x, target, noise):
        array[0] += 1
        return x + array

    def method(x, target, noise):
        return x + tally.next()

    def iterator(x, target, noise):
        return x + next(numbers)

    def default(x, target, noise, *, index, seen={}):  # noqa: B006
        seen[len(seen)] = 1
        return x + len(seen)

    def attribute(x, target, noise):
        attribute.calls = attribute.calls + 1
        return x + attribute.calls

    attribute.calls = 0

    def generator(x, target, noise):
        return x + rng.normal(size=x.shape)

    def rare_branch(x, target, noise):
        return x + (100 if np.random.rand() < 0.2 else 1)  # noqa: NPY002

    def standard_library(x, target, noise):
        return x + random.random()

    def frozen_law(x, target, noise):
        return x + scipy.stats.norm.rvs()

    def reading(x, target, noise):
        return x + float(file.read_text())

    def branch(x, target, noise):
        return x + 1 if x[:, 0].max() < 9 else x - 3

    def guard(x, target, noise):
        if np.isnan(x).any():
            raise ValueError("lost")
        return x + 1

    def swallowed(x, target, noise):
        try:
            return x + float(x.sum())
        except:  # noqa: E722
            return x

    def schedule(x, target, noise, index):
        return x + math.sqrt(index)

    def by_type(x, target, noise):
        return x + isinstance(x, np.ndarray)

    def ladder(x, target, noise):
        return x + np.arange(len(x))[:, None]

    def shared(x, target, noise):
        return x + noise.normal(x.shape[1])

    lines = {
        closure: "count += 1",
        module_counter: "CALLS += 1",
        appending: "counts.append",
        array_counter: "array[0]",
    }
    lines |= {
        method: "self.calls",
        iterator: "next(numbers)",
        default: "seen[len",
        attribute: "attribute.calls",
    }
    lines |= {generator: "rng.normal", rare_branch: "np.random.rand", standard_library: "random.random()"}
    lines |= {
        frozen_law: "norm.rvs",
        reading: "read_text",
        branch: "max() < 9",
        guard: "isnan",
        swallowed: "x.sum()",
    }
    lines |= {
        schedule: "math.sqrt",
        by_type: "different results",
        ladder: "np.arange",
        shared: "noise.normal",
    }
    return list(lines.items())


@pytest.mark.parametrize("case", range(20))
def test_what_cannot_be_traced_gives_what_numpy_gives_and_names_its_line(case, tmp_path, in_numpy):
    step, line = impure_steps(tmp_path)[case]
    found = run(step)
    assert np.array_equal(found.positions, in_numpy(impure_steps(tmp_path)[case][0]).positions)
    assert not found.compiled
    assert line in found.not_compiled["step"]


def test_what_a_step_reads_is_read_again_for_each_run():
    settings, shift = {"size": 1.0}, np.ones(3)

    def step(x, target, noise):
        return x + settings["size"] * shift

    assert run(step, start=0.0).positions[0].tolist() == [12, 12, 12]
    settings["size"], shift[0] = 2.0, 5
    again = run(step, start=0.0)
    assert again.compiled
    assert again.positions[0].tolist() == [120, 24, 24]


def test_new_numbers_compile_nothing(monkeypatch):
    for name in (naive_mala, "hmc", "nuts"):
        algorithm = sb.algorithm(name if isinstance(name, str) else sb.sampler(name))
        sb.sample(algorithm.replace(step=0.123), "funnel:dim=3,scale=1.7", chains=70, steps=1)
        with monkeypatch.context() as patch:
            patch.setattr(kernel, "Kernel", None)
            for step in (0.5, 0.25, 1.0, 2.0):  # each equals some other number of the step
                assert sb.sample(
                    algorithm.replace(step=step), "funnel:dim=3,scale=2.3", chains=90, steps=1
                ).compiled


def test_an_error_shows_the_users_own_line():
    def step(x, target, noise):
        return x @ np.ones((7, 7))

    with pytest.raises(ValueError, match="matmul") as caught:
        run(step)
    assert traceback.extract_tb(caught.tb)[-1].line == "return x @ np.ones((7, 7))"
    assert caught.value.__context__ is None


def test_a_target_is_traced_whether_it_takes_rows_or_one_point():
    precision = np.array([[2.0, 1], [1, 3]])
    rows = sb.Target.from_functions(
        2, lambda x: np.einsum("ni,ij,nj->n", x, precision, x) / 2, lambda x: x @ precision
    )
    one = sb.Target.from_functions(
        2, lambda x: x @ precision @ x / 2, lambda x: np.dot(precision, x), batched=False
    )
    opaque = sb.Target.from_functions(
        2, lambda x: rows.potential(np.asarray(x)), lambda x: np.asarray(x) @ precision
    )
    first, second, third = (run("mala:step=0.2", target) for target in (rows, one, opaque))
    assert first.not_compiled == second.not_compiled == {}
    assert third.compiled
    assert "np.asarray(x) @ precision" in third.not_compiled["gradient"]
    np.testing.assert_allclose([second.positions, third.positions], [first.positions] * 2, rtol=1e-10)


def test_a_target_that_treats_tracers_otherwise_is_called_for_real():
    target = sb.Target.from_functions(
        2, lambda x: (x**2).sum(1), lambda x: x * (2 if isinstance(x, np.ndarray) else 9)
    )
    found, expected = (
        run("ula:step=0.1", each, start=1.0) for each in (target, "gaussian:dim=2,precision=2")
    )
    np.testing.assert_allclose(found.positions, expected.positions, rtol=1e-10)
    assert set(found.not_compiled) == {"gradient"}


def test_a_class_with_a_cache_and_a_memory_compiles(in_numpy):
    class Smoothed(sb.Algorithm):
        def init(self, state, target):
            state.cache["gradient"] = target.gradient(state.x)
            state.memory.update(
                average=np.zeros(state.x.shape), ups=np.zeros(len(state.x), dtype=int), rate=0.5
            )

        def update(self, state, target, noise, index):
            memory = state.memory
            memory["average"] += memory["rate"] * (state.cache["gradient"] - memory["average"])
            memory["ups"] += state.x[:, 0] > 4
            state.x = (
                state.x - 0.1 * memory["average"] + noise.normal(state.x.shape) / (1 + memory["ups"][:, None])
            )
            state.cache["gradient"] = target.gradient(state.x)

    compiled, expected = run(Smoothed), in_numpy(Smoothed)
    assert compiled.compiled
    np.testing.assert_allclose(compiled.positions, expected.positions, rtol=1e-10)
    assert compiled.evaluations == expected.evaluations == 13


@pytest.mark.parametrize("path", ["factors", "replace"])
@pytest.mark.parametrize("traced", [True, False])
def test_no_evaluation_escapes_the_count(path, traced, in_numpy):
    def step(x, target, noise):
        return x - (target.factors[0].target if path == "factors" else target.replace()).gradient(x)

    with pytest.raises(AttributeError, match=r"target\.gradient"):
        (run if traced else in_numpy)(step, "gaussian")


def test_a_long_python_loop_over_coordinates_is_left_to_numpy():
    def sweep(x, target, noise):
        x = x.copy()
        for i in range(1, x.shape[1]):
            x[:, i] = np.tanh(x[:, i - 1]) + noise.normal(len(x))
        return x

    assert run(sweep, "gaussian:dim=10").compiled
    assert "too long" in run(sweep, "gaussian:dim=400", steps=1).not_compiled["step"]


@pytest.mark.parametrize("traced", [True, False])
def test_a_warm_up_wraps_a_users_step(traced, in_numpy):
    algorithm = sb.sampler(promise="keeps-target", independent=True)(naive_mala)
    target, chains = sb.target("gaussian:dim=4,condition=1e4"), 2048
    warm, later = (
        (run if traced else in_numpy)(f"{algorithm.name}:warmup=200", target, chains=chains, steps=steps)
        for steps in (200, 260)
    )
    assert later.compiled == traced
    # Without `noise.accept` it learns from zeros and ones, and a short warm-up ends a little above its aim.
    assert 0.6 < (later.acceptance * 260 - warm.acceptance * 200) / 60 < 0.7
    shape = later.adapted["inverse_mass"] / target.variance
    np.testing.assert_allclose(shape / shape[:, :1], 1, rtol=1e-6)
    assert np.abs(later.positions.var(axis=0) / target.variance - 1).max() < 4 * np.sqrt(2 / chains)


def test_a_warm_up_keeps_the_target_of_a_step_that_knows_where_the_origin_is():
    @sb.sampler
    def independence(x, target, noise):
        y = 2 * noise.normal(x.shape)
        log_ratio = target.potential(x) - target.potential(y) + np.sum(y**2 - x**2, axis=1) / 8
        return np.where(noise.accept(log_ratio)[:, None], y, x)

    ends = sb.sample(independence(warmup=100), "gaussian", chains=8192, steps=300, start="target").positions
    assert abs(np.mean(ends**2) - 1) < 4 * np.sqrt(2 / 8192)


def test_chains_that_interact_get_no_warm_up():
    def pulled(x, target, noise, step=0.1):
        return ula(x, target, noise, step) - 0.01 * x.mean(axis=0)

    with pytest.raises(sb.Error, match="interact"):
        run(f"{sb.sampler(pulled).name}:warmup=50")


def blended_rwm(x, target, noise):
    y = x + noise.normal(x.shape)
    accepted = noise.accept(target.potential(x) - target.potential(y))[:, None]
    return accepted * y + (1 - accepted) * x


def within_gibbs(x, target, noise):
    x = x.copy()
    for i in range(x.shape[1]):
        y = x.copy()
        y[:, i] += noise.normal(len(x))
        accepted = noise.accept(target.potential(x) - target.potential(y))
        x[accepted, i] = y[accepted, i]
    return x


@pytest.mark.parametrize("warmup", [0, 30])
@pytest.mark.parametrize(("step", "each"), [(blended_rwm, 1), (within_gibbs, 3), (naive_mala, 1)])
def test_a_point_is_paid_for_once_however_it_is_written(step, each, warmup, in_numpy):
    algorithm = sb.sampler(promise="keeps-target", independent=True)(step)
    spec = f"{algorithm.name}:warmup={warmup}"
    compiled, expected = run(spec, steps=40), in_numpy(spec, steps=40)
    assert compiled.compiled
    assert compiled.evaluations == pytest.approx(expected.evaluations)
    assert compiled.evaluations == pytest.approx(40 * each + 1)


def test_deeply_nested_choices_are_traced_in_linear_time(in_numpy):
    def shuffled(x, target, noise):
        y = ula(x, target, noise)
        target.gradient(y)
        for _ in range(40):  # 2⁴⁰ paths lead back from the last x
            swap = noise.uniform((len(x), 1)) < 0.5
            x, y = np.where(swap, y, x), np.where(swap, x, y)
        return x

    compiled, expected = run(shuffled), in_numpy(shuffled)
    assert compiled.compiled
    assert compiled.evaluations == expected.evaluations == 13


def late_differences():
    """Steps and targets whose trace would be right for two steps, and then wrong. Made for each run."""
    seen, rng = [], np.random.default_rng(0)

    def milestones(x, target, noise, index):
        return ula(x, target, noise, 0.1 * 0.5 ** ((index > 3) + (index > 7)))

    def counts_on_target(x, target, noise):
        target.calls = target.calls + 1 if hasattr(target, "calls") else 0
        return x + (target.calls > 5)

    def appends_to_target(x, target, noise):
        target.history.append(0)
        return x + (len(target.history) > 9)

    def catches(x, target, noise, index):
        try:
            return x + 1 / (index - 5)
        except ZeroDivisionError:
            return x

    def reads_what_the_target_writes(x, target, noise):
        return ula(x, target, noise, 0.1 if len(seen) < 6 else 0.01)

    def watched_gradient(x):
        seen.append(0)
        return x

    def counted():
        seen.append(0)
        return len(seen) > 9

    @sb.sampler(independent=True)
    def scheduled(x, target, noise, schedule=None):
        return x + noise.normal(x.shape) + schedule()

    class Aliased(sb.Algorithm):
        def init(self, state, target):
            state.memory.update({key: np.zeros(state.x.shape) for key in ("sum", "last", "older")})

        def update(self, state, target, noise, index):
            memory = state.memory
            state.x = state.x + memory["older"]
            memory["sum"] += 1
            memory["older"], memory["last"] = memory["last"].copy(), memory["sum"]

    class InDict(sb.Algorithm):
        def update(self, state, target, noise, index):
            self.__dict__["calls"] = self.__dict__.get("calls", 0) + 1
            state.x = state.x + (self.__dict__["calls"] > 9)

    class WithHistory(sb.Target):
        history = seen

        def potential(self, x):
            return (x * x).sum(axis=1)

    def bowl(gradient):
        return sb.Target.from_functions(2, lambda x: (x * x).sum(axis=1) / 2, gradient, L=1)

    return [
        *((step, TARGET) for step in (milestones, counts_on_target, catches, Aliased, InDict)),
        (appends_to_target, WithHistory()),
        (reads_what_the_target_writes, bowl(watched_gradient)),
        (naive_mala, bowl(lambda x: x + rng.normal(size=x.shape))),
        (scheduled(schedule=counted, warmup=20), TARGET),
    ]


@pytest.mark.parametrize("case", range(9))
def test_what_shows_only_after_some_steps_is_left_to_numpy(case, in_numpy):
    found, expected = (runner(*late_differences()[case]) for runner in (run, in_numpy))
    assert np.array_equal(found.positions, expected.positions)


def test_a_gradient_is_not_traced_if_the_potential_changes_what_it_reads(in_numpy):
    def annealed():
        calls = [0]

        def potential(x):
            x = np.asarray(x)
            calls[0] += 1
            return (x * x).sum(axis=1) / 2

        return sb.Target.from_functions(2, potential, lambda x: x * (1 + (calls[0] > 6)), L=2)

    def step(x, target, noise):
        scale = 1 + target.potential(x)[:, None]
        return x - 0.1 * target.gradient(x * scale) / scale

    found, expected = (runner(step, annealed()) for runner in (run, in_numpy))
    np.testing.assert_allclose(found.positions, expected.positions, rtol=1e-10)
    assert "may change" in found.not_compiled["gradient"]


def test_a_run_on_a_dear_target_comes_back_soon_enough_to_hear_ctrl_c():
    data = np.linspace(-1, 1, 200_000)
    target = sb.Target.from_functions(1, lambda x: np.mean((x - data) ** 2, axis=1), L=2)

    def interrupt(steps):
        raise KeyboardInterrupt(steps)

    with pytest.raises(KeyboardInterrupt) as caught:
        run("rwm", target, chains=4, steps=5000, progress=interrupt)
    assert caught.value.args[0] < 100


def test_check_says_which_line_keeps_a_target_from_compiling():
    def compiles(gradient):
        target = sb.Target.from_functions(2, lambda x: (x * x).sum(axis=1) / 2, gradient)
        return next(found for found in check_target(target) if found.check == "compiles")

    assert compiles(lambda x: x).detail == "it does"
    opaque = compiles(lambda x: np.asarray(x))
    assert opaque.passed
    assert opaque.detail.startswith("runs in NumPy: the gradient, since")
    assert "np.asarray(x))" in opaque.detail
