import copy
import importlib
import pickle
import subprocess
import sys
import threading

import pytest

import samplerbench as sb
from samplerbench.core.registry import built_in

SCRIPT = """
from __future__ import annotations
import functools, sys
import numba, numpy as np, samplerbench as sb
from samplerbench.core.component import Positive
import beside

@numba.njit
def pull(x): return beside.PRECISION * x

@functools.cache
def root(step): return np.sqrt(2 * step)

class Mine(sb.Algorithm):
    name = "mine"
    needs = frozenset({"gradient", "hessian"} - {"hessian"})
    step: Positive = 0.01
    def update(self, state, target, noise, index):
        state.x = state.x - self.step * target.gradient(state.x) + root(self.step) * noise.normal(state.x.shape)

target = sb.Target.from_functions(
    1, lambda x: x[:, 0] ** 2 * beside.PRECISION / 2, pull, name="narrow", draw=lambda n, rng: beside.draw(n, rng)
)
sb.sample("mala:step=0.1", target, chains=4, steps=1)  # which leaves addresses in the target
study = {"algorithms": [Mine, "mala"], "targets": [target], "metrics": ["w2"], "chains": 256}
frame = sb.run(study | {"evaluations": 200, "repeats": 1, "trials": 8}, "out", progress=print)
assert set(frame["status"]) == {"ok"}, frame["note"].tolist()
assert (frame.groupby("algorithm")["value"].last() < 0.2).all()
"""  # noqa: E501


@pytest.mark.slow
def test_a_script_without_a_guard_runs_its_own_objects_and_resumes(tmp_path):
    (tmp_path / "beside.py").write_text("PRECISION = 4\ndef draw(n, rng): return rng.normal(size=(n, 1)) / 2")
    (tmp_path / "script.py").write_text(SCRIPT)
    for expected in ("tuning mine", "2 cells were already"):
        done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        assert expected in done.stdout


def test_a_used_target_pickles_and_copies(bench):
    target = sb.Target.from_functions(1, lambda x: x[:, 0] ** 2 / 2, lambda x: x, name="used")
    sb.sample("mala:step=0.5", target, chains=4, steps=1)
    assert copy.copy(target).potential([[2]]) == [2]
    assert set(bench.run(targets=[target], algorithms=["mala"], metrics=["ksd"])["status"]) == {"ok"}
    gaussian = sb.target("gaussian:dim=2")
    gaussian.potential([[1, 1]])
    assert pickle.loads(pickle.dumps(gaussian)).potential([[1, 1]]) == [1]


@pytest.mark.slow
def test_every_built_in_target_reaches_a_worker(bench):
    targets = [name for name in built_in(sb.Target) if name != "posteriordb"]
    frame = bench.run(targets=targets, algorithms=["rwm:step=0.001"], metrics=["ksd"], checkpoints=1)
    assert set(frame["target"]) == set(targets)
    assert not frame.query("status == 'failed'")["note"].tolist()


def test_a_plugin_that_cannot_be_pickled_is_loaded_by_the_worker(bench):
    top = "LIBRARY, HOME = ctypes.CDLL(None), os.getppid()"
    plugin = bench.plugin("native", "assert LIBRARY.getppid() == HOME", top)
    assert set(bench.run(plugins=[plugin], algorithms=["native"], time_limit=60)["status"]) == {"ok"}


def test_what_a_plugin_registers_with_a_library_holds_in_the_worker(bench):
    top = "import copyreg\nclass Mine: pass\ncopyreg.pickle(Mine, lambda _: (int, ()))"
    plugin = bench.plugin("mine", "assert Mine in vars(__import__('copyreg'))['dispatch_table']", top)
    assert set(bench.run(plugins=[plugin], algorithms=["mine"])["status"]) == {"ok"}


def test_a_worker_has_the_clients_data_even_if_a_plugin_draws_them_unseeded(bench):
    top = """DATA = np.random.default_rng().normal(size=3)
SAVED = Path(__file__).with_name("first.npy")
SAVED.exists() or np.save(SAVED, DATA)"""
    plugin = bench.plugin("careless", "assert (DATA == np.load(SAVED)).all()", top)
    assert set(bench.run(plugins=[plugin], algorithms=["careless"])["status"]) == {"ok"}


def test_an_edit_made_after_the_plan_does_not_reach_its_workers(bench):
    beside = bench.folder / "beside.py"
    beside.write_text("EDITED = False")
    plugin = bench.plugin("mine", "assert not beside.EDITED", "import beside")
    frame = bench.run(
        plugins=[plugin], algorithms=["mine"], progress=lambda *_: beside.write_text("EDITED = 1")
    )
    assert set(frame["status"]) == {"ok"}


@pytest.mark.extras
def test_a_jitted_jax_density_reaches_a_worker(bench):
    jax = pytest.importorskip("jax")
    target = sb.Target.from_jax(1, jax.jit(lambda x: -(x**2).sum() / 2), name="jitted")
    frame = bench.run(targets=[target], metrics=["ksd"], time_limit=60)
    assert set(frame["status"]) == {"ok"}, frame["note"][0]


@pytest.mark.filterwarnings("ignore:A change to the algorithm locked")
def test_an_object_that_cannot_be_pickled_runs_here_unless_it_needs_a_worker(bench):
    lock = threading.Lock()

    @sb.sampler
    def locked(x, target, noise):
        with lock:
            return x - 0.5 * target.gradient(x) + noise.normal(x.shape)

    with pytest.raises(sb.Error, match=r"cannot be sent to a worker.*lock"):
        bench.run(algorithms=[locked], time_limit=10)
    with pytest.warns(UserWarning, match="run in this process"):
        assert set(bench.run(algorithms=[locked])["status"]) == {"ok"}


def test_an_object_that_cannot_be_unpickled_runs_here_too(bench):
    class Homesick:
        def __reduce__(self):
            return int, ("away",)

    held = Homesick()
    sampler = sb.sampler(lambda x, target, noise: held and x - target.gradient(x) + noise.normal(x.shape))
    with pytest.warns(UserWarning, match="cannot unpickle the study: ValueError"):
        assert set(bench.run(algorithms=[sampler])["status"]) == {"ok"}


def test_what_a_script_sets_in_a_module_holds_where_a_step_imports_it(bench, monkeypatch):
    (bench.folder / "tuned_kit").mkdir()
    (bench.folder / "tuned_kit" / "__init__.py").touch()
    (bench.folder / "tuned_kit" / "settings.py").write_text("SHIFT = 0\ndef shift(): return SHIFT")
    monkeypatch.syspath_prepend(bench.folder)
    importlib.import_module("tuned_kit.settings").SHIFT = 100

    @sb.sampler
    def shifted(x, target, noise, step=0.1):
        import tuned_kit.settings

        return 0 * target.gradient(x) + noise.normal(x.shape) + tuned_kit.settings.shift()

    try:
        assert (bench.run(algorithms=[shifted()], time_limit=60)["value"] > 90).all()
    finally:
        del sys.modules["tuned_kit"], sys.modules["tuned_kit.settings"]
