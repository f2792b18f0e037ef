import json
import os
import signal

import joblib
import pandas as pd
import psutil
import pytest

import samplerbench as sb
from samplerbench.studies.results import Results

slow = pytest.mark.slow
HOLD_THE_GIL = "ctypes.PyDLL(None).sleep(1000)"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (HOLD_THE_GIL, "time limit of 2 s"),
        ("ctypes.string_at(0)", "SIGSEGV"),
        pytest.param("while True: pass", "time limit of 2 s", marks=slow),
        pytest.param("os._exit(0)", "exited with status 0", marks=slow),
        pytest.param("os.kill(os.getpid(), signal.SIGKILL)", "SIGKILL", marks=slow),
    ],
)
def test_a_cell_that_hangs_or_kills_its_process_fails_alone(bench, fault, cause):
    plugin = bench.plugin("faulty", f"if index == 5:\n        {fault}")
    frame = bench.run(plugins=[plugin], algorithms=["faulty", "ula"], time_limit=2, placement={"workers": 1})
    last = frame.groupby("algorithm").last()
    # The new worker spends longer than the limit on imports, which must not count against `ula`.
    assert last["status"].to_dict() == {"faulty": "failed", "ula": "ok"}
    assert cause in last.loc["faulty", "note"]


@slow
@pytest.mark.parametrize("workers", [None, 2])
def test_a_crash_in_the_first_step_or_in_tuning_fails_all_repeats_of_its_pair(bench, workers):
    changes = {"plugins": [bench.plugin("faulty", "os._exit(3)")], "algorithms": ["faulty", "ula"]}
    frame = bench.run(**changes, tune=True, repeats=2, placement={"workers": workers})
    assert set(frame.query("algorithm == 'ula'")["status"]) == {"ok"}
    notes = frame.query("algorithm == 'faulty'")["note"]
    assert (
        notes.str.startswith("While it was tuned: Its process exited with status 3.").tolist() == [True] * 2
    )


@slow
def test_the_time_limit_holds_for_each_trial_of_a_tuning(bench):
    plugin = bench.plugin("sleepy", "time.sleep(0.03)")  # so the runs for comparisons pass the limit too
    frame = bench.run(plugins=[plugin], algorithms=["sleepy"], tune=True, trials=16, time_limit=3)
    assert set(frame["status"]) == {"ok"}
    assert Results(bench.out).tunings[0].seconds > 3


SET_UP = {
    "imports": "for k in range(300): time.sleep(0.01); attempt(f'absent_{k}')",
    "floors": "kept_for(sb.target('gaussian'), 0, lambda: time.sleep(3))",
    "Numba": "import numba; numba.extending.overload(slow)(slow); numba.njit(lambda: slow())()",
    "JAX": "import jax; jax.jit(lambda: time.sleep(3))()",
}


@pytest.mark.parametrize(
    "kind",
    [pytest.param(kind, marks=pytest.mark.extras if kind == "JAX" else slow) for kind in SET_UP],
)
def test_the_time_limit_leaves_out_set_up(bench, kind):
    if kind == "JAX":
        pytest.importorskip("jax")
    top = """from samplerbench.metrics.estimation.floors import kept_for
def slow(): time.sleep(3); return lambda: 0
def attempt(name):
    try: __import__(name)
    except ImportError: pass"""
    plugin = bench.plugin("mine", f"if index == 5:\n        {SET_UP[kind]}", top)
    frame = bench.run(plugins=[plugin], algorithms=["mine"], time_limit=2)
    assert set(frame["status"]) == {"ok"}, frame["note"][0]


@slow
def test_a_worker_that_died_between_studies_is_replaced(bench):
    plugin = bench.plugin("mine", "index or Path(__file__).with_name('pid').write_text(str(os.getpid()))")
    bench.run(plugins=[plugin], algorithms=["mine"])
    worker = psutil.Process(int((bench.folder / "pid").read_text()))
    worker.kill()
    bench.wait_for(lambda: not worker.is_running())
    assert set(bench.run("next")["status"]) == {"ok"}


def test_one_worker_and_two_give_the_same_numbers(bench):
    study = {
        "algorithms": ["mala", "ula"],
        "targets": ["gaussian:dim=2", "huber"],
        "tune": True,
        "repeats": 2,
    }
    one, two = (bench.run(str(workers), {"workers": workers}, **study) for workers in (1, 2))
    pd.testing.assert_frame_equal(bench.numbers(one), bench.numbers(two), check_exact=True)
    assert set(one["status"]) == {"ok"}


def test_workers_never_have_more_threads_than_there_are_cores(bench):
    top = "import json, threadpoolctl, numba\nfrom samplerbench.core.resources import usable_cores"
    sizes = "[usable_cores(), numba.config.NUMBA_NUM_THREADS, *(p['num_threads'] for p in threadpoolctl.threadpool_info())]"  # noqa: E501
    body = f"index or Path(__file__).with_name(f'{{os.getpid()}}.seen').write_text(json.dumps({sizes}))"
    cores = joblib.cpu_count()
    changes = {"plugins": [bench.plugin("spy", body, top)], "algorithms": ["spy"], "repeats": 6}
    frame = bench.run(**changes, placement={"workers": cores + 3})
    seen = [json.loads(path.read_text()) for path in bench.folder.glob("*.seen")]
    assert 1 <= len(seen) <= cores
    assert {size for sizes in seen for size in sizes} == {1} == set(frame["threads"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 0}, "workers"),
        ({"threads": 10**6}, "cores"),
        ({"scheduler": " "}, "address"),
        ({"scheduler": "tcp://127.0.0.1:1", "workers": 2}, "either"),
    ],
)
def test_bad_options_are_refused(tmp_path, options, message):
    with pytest.raises(sb.Error, match=message):
        sb.run(out=tmp_path / "out", **options)


def test_a_hung_worker_dies_with_its_killed_parent(bench):
    marker = bench.folder / "pid"
    body = f"Path({str(marker)!r}).write_text(str(os.getpid())); {HOLD_THE_GIL}"
    with bench.start(plugins=[str(bench.plugin("hangs", body))], algorithms=["hangs"]) as study:
        try:
            worker = psutil.Process(int(bench.wait_for(lambda: marker.exists() and marker.read_text())))
        finally:
            os.kill(study.pid, signal.SIGKILL)

    def is_dead():
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    bench.wait_for(is_dead, seconds=20)
