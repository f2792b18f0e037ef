"""Each benchmark runs once through asv's own runner, in this process, which has the kernels already."""

import itertools
import json
import math
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest
from asv.config import Config
from asv_runner.discovery import disc_benchmarks

import samplerbench as sb
from samplerbench.core.errors import Unsupported
from samplerbench.core.registry import built_in
from samplerbench.laws.interface import Evolution

ROOT = Path(__file__).parents[2]


def discover():
    """The benchmarks of each class at each choice of its parameters, so that they share its preparation."""
    sys.path.append(str(ROOT / "benchmarks"))
    try:
        benchmarks = list(disc_benchmarks("suite"))
    finally:
        sys.path.pop()
    cases = defaultdict(list)
    for benchmark in benchmarks:
        for index, case in enumerate(itertools.product(*benchmark._params)):
            cases[benchmark.name.split(".")[1], *case].append((benchmark, index))
    return cases


CASES = discover()
workload = sys.modules["suite.workload"]
OURS = [name for name, each in built_in(sb.Algorithm).items() if each.kind != "external"]
NEED_EXTRAS = {"normalising-flow"}


def value_of(benchmark, index):
    benchmark._attr_sources.insert(0, type("Once", (), {"repeat": 1, "warmup_time": 0}))
    benchmark.set_param_idx(index)
    if benchmark.do_setup():
        return None
    result = benchmark.do_run()
    return min(result["samples"]) if isinstance(result, dict) else result


@pytest.mark.parametrize(
    "case",
    [pytest.param(case, marks=[pytest.mark.extras] if NEED_EXTRAS & {*case} else []) for case in CASES],
    ids="-".join,
)
def test_each_benchmark_gives_a_positive_cost(case, request, monkeypatch):
    if "posteriordb" in case:
        monkeypatch.setenv("POSTERIORDB", str(request.getfixturevalue("shared_data") / "posteriordb"))
    CASES[case][0][0].do_setup_cache()
    for benchmark, index in CASES[case]:
        if (value := value_of(benchmark, index)) is None and NEED_EXTRAS & {*case}:
            pytest.importorskip("flowjax")
        assert value is not None, f"{benchmark.name} was skipped"
        assert 0 < value < math.inf, benchmark.name


@pytest.mark.parametrize(
    ("group", "names"),
    [("Algorithms", OURS), ("Targets", built_in(sb.Target)), ("Metrics", built_in(sb.Metric))],
)
def test_all_that_is_registered_is_timed_and_weighed_at_two_sizes(group, names):
    for name, size in itertools.product(names, ["small", "large"]):
        assert {benchmark.unit for benchmark, _ in CASES[group, name, size]} == {"seconds", "bytes"}


def test_every_algorithms_accuracy_is_tracked():
    assert {case[1] for case in CASES if case[0] in ("Samplers", "Optimisers")} == set(OURS)


def test_every_method_for_laws_has_a_benchmark():
    def leaves(cls):
        below = [each for each in cls.__subclasses__() if each.__module__.startswith("samplerbench.")]
        return {leaf for each in below for leaf in leaves(each)} or {cls}

    made = set()

    def note(frame, event, _):
        if event == "call" and frame.f_code.co_name == "__init__":
            made.add(type(frame.f_locals.get("self")))

    small = [
        (CASES[case][0][0].func.__self__, case[1:]) for case in CASES if "Laws" in case[0] and "small" in case
    ]
    sys.setprofile(note)
    try:
        for benchmarks, case in small:
            benchmarks.prepare(*case)()
    finally:
        sys.setprofile(None)
    assert leaves(Evolution) <= made


@pytest.mark.parametrize(
    ("raised", "seen"),
    [
        (Unsupported("It needs the jax extra. Run: pip install '.[jax]'"), NotImplementedError),
        (Unsupported("The target has no gradient."), Unsupported),
        (NotImplementedError("It must define update."), RuntimeError),
    ],
)
def test_only_what_is_not_installed_is_skipped(raised, seen):
    with pytest.raises(seen) as caught, workload.skipping_what_is_not_installed():
        raise raised
    assert caught.type is seen


def test_asv_accepts_the_suite_and_knows_every_key_of_its_configuration():
    for folder in (ROOT, ROOT / "examples" / "tracking"):
        assert set(json.loads((folder / "asv.conf.json").read_bytes())) <= {"version", *vars(Config())}
    command = [sys.executable, "-m", "asv", "check", "--python=same"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
