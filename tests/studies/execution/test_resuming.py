import json
import os
import pickle
import random
import resource
import signal
import subprocess
import time

import pandas as pd
import pytest

import samplerbench as sb
from samplerbench.cli.app import main
from samplerbench.studies import provenance
from samplerbench.studies.results import Results

slow = pytest.mark.slow
LONG = {"algorithms": ["mala", "ula"], "targets": ["gaussian", "huber"], "tune": True, "repeats": 100}


def stamps(folder, kind="cells"):
    return {path.name: path.stat().st_mtime_ns for path in (folder / kind).glob("[!.]*")}


def assert_same(bench, first, second):
    first, second = Results(bench.folder / first), Results(bench.folder / second)
    pd.testing.assert_frame_equal(bench.numbers(first.frame), bench.numbers(second.frame), check_exact=True)
    assert [tuning.trials for tuning in first.tunings] == [tuning.trials for tuning in second.tunings]
    assert (first.target_plots, first.missing) == (second.target_plots, 0)
    assert not list(bench.folder.rglob("*.partial"))


def test_tunings_plots_and_details_are_stored_and_a_rerun_does_nothing(bench):
    study = {"algorithms": ["ula", "mala:step=0.5"], "tune": True}
    bench.run(**study)
    results, tunings = Results(bench.out), stamps(bench.out, "tunings")
    (tuning,) = results.tunings
    assert sb.algorithm(results.frame["settings"][0]).step == tuning.chosen["step"]
    assert set(results.details) == {("ula", "gaussian", 0), ("mala:step=0.5", "gaussian", 0)}
    assert list(results.target_plots) == ["gaussian"]
    bench.run(**study)
    assert bench.said == [f"done; 2 cells were already in {bench.out}"]
    frame = bench.run(**study, repeats=2)
    assert stamps(bench.out, "tunings") == tunings
    assert frame["settings"].nunique() == 2


def test_editing_a_plugin_redoes_only_its_cells_and_loses_none(bench):
    study = {"plugins": [bench.plugin("one"), bench.plugin("two")], "algorithms": ["one", "two", "ula"]}
    first, before = bench.run(**study), stamps(bench.out)
    bench.plugin("two", "step *= 2")
    second = bench.run(**study)
    assert len(before.items() & stamps(bench.out).items()) == 2
    assert len(stamps(bench.out)) == 3
    assert set(second["algorithm"][second["value"] != first["value"]]) == {"two"}
    (earlier,) = bench.out.glob("earlier/plan-*")
    assert sb.load(earlier).equals(first)
    with pytest.raises(sb.Error, match="only be read"):
        bench.run(earlier, **study)
    bench.plugin("two")
    assert bench.run(**study).equals(first)
    assert stamps(bench.out) == before


def test_data_that_a_plugin_loads_is_part_of_its_key(bench):
    plugin = bench.plugin("shifted", "x = x + SHIFT", "SHIFT = np.loadtxt(Path(__file__).with_name('by'))")
    values = []
    for shift in ("0", "5", "0"):
        (bench.folder / "by").write_text(shift)
        values.append(bench.run(plugins=[plugin], algorithms=["shifted"])["value"].iloc[-1])
    assert values[0] == values[2] < values[1]
    assert "already" in bench.said[-1]


def test_another_version_of_numpy_supersedes_every_cell(bench, monkeypatch):
    def keys():
        provenance.shared_code.cache_clear()
        return set(bench.list_cells()["state"])

    bench.run()
    assert keys() == {"stored"}
    real = provenance.version_of
    with monkeypatch.context() as patch:
        patch.setattr(provenance, "version_of", lambda name: "9" if name == "numpy" else real(name))
        assert keys() == {"to run"}
    assert keys() == {"stored"}


def test_a_study_may_drop_an_algorithm_but_another_study_may_not(bench):
    both = bench.run(algorithms=["ula", "mala"])
    with pytest.raises(sb.Error, match="other results"):
        bench.run(algorithms=["mala"], name="another")
    assert set(bench.run(algorithms=["mala"])["algorithm"]) == {"mala"}
    assert sb.load(next(bench.out.glob("earlier/plan-*"))).equals(both)


def test_the_index_of_a_large_study_never_hides_a_change(bench):
    frame = bench.run(repeats=101, checkpoints=1)
    index, cell = bench.out / "index.parquet", next((bench.out / "cells").iterdir())
    assert frame["repeat"].tolist() == list(range(101))
    content = cell.read_bytes()
    cell.write_bytes(content[:-9])
    with pytest.raises(sb.Error, match="damaged"):
        sb.load(bench.out)
    cell.unlink()
    assert len(sb.load(bench.out)) == 100
    cell.write_bytes(content)
    index.write_bytes(index.read_bytes()[:500])
    assert sb.load(bench.out).equals(frame)


def test_reading_runs_no_code_from_the_folder(bench):
    marker = bench.folder / "ran"
    plugin = bench.plugin("mine", top=f"Path({str(marker)!r}).touch()")
    bench.run(plugins=[plugin], algorithms=["mine"], tune=True)
    marker.unlink()
    assert main(["report", str(bench.out)]) == 0

    class Touches:
        def __reduce__(self):
            return marker.touch, ()

    for kind, member in {"cells": "frame", "tunings": "tunings", "portraits": "target_plots"}.items():
        next((bench.out / kind).iterdir()).write_bytes(pickle.dumps(Touches()))
        with pytest.raises(sb.Error, match="damaged"):
            getattr(Results(bench.out), member)
    assert not marker.exists()


def test_a_second_run_on_a_busy_folder_is_refused(bench):
    refusals = []

    def intrude(doing, *_):
        if doing.startswith("ula") and not refusals:
            with pytest.raises(sb.Error, match="Another study is writing") as refusal:
                bench.run(repeats=3)
            refusals.append(refusal)

    bench.run(repeats=3, progress=intrude)
    bench.run("whole", repeats=3)
    assert refusals
    assert_same(bench, "out", "whole")


def test_a_study_stopped_by_ctrl_c_or_a_failed_write_resumes(bench):
    study = LONG | {"repeats": 3}
    bench.run("whole", **study)
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)

    def interrupt(_, finished, total):
        if finished >= 3:
            raise KeyboardInterrupt

    def limit(_, finished, total):
        if finished >= 7:
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, hard))

    with pytest.raises(KeyboardInterrupt):
        bench.run(**study, progress=interrupt, placement={"workers": 1})
    assert Results(bench.out).missing == 9
    try:
        with pytest.raises(sb.Error, match=r"Cannot write.*too large"):
            bench.run(**study, progress=limit, placement={"workers": 1})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))
    assert Results(bench.out).missing == 5
    (bench.out / "cells" / f".{'0' * 32}.partial").write_text("as a killed run leaves it")
    bench.run(**study)
    assert_same(bench, "out", "whole")


@slow
def test_a_study_on_a_full_disk_resumes(bench):
    disk = bench.folder / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200k", "none", disk]).returncode:
        pytest.skip("only root may mount a small disk")
    try:
        study = LONG | {"repeats": 10}
        with pytest.raises(sb.Error, match="No space left"):
            bench.run("disk", **study)
        assert 0 < Results(disk).missing < 40
        subprocess.run(["mount", "-o", "remount,size=20m", disk], check=True)
        bench.run("disk", **study)
        bench.run("whole", **study)
        assert_same(bench, "disk", "whole")
    finally:
        subprocess.run(["umount", disk], check=True)


@slow
def test_a_study_killed_at_20_random_moments_and_interrupted_resumes(bench):
    def written():
        return sum(len(stamps(bench.out, kind)) for kind in ("cells", "tunings", "portraits"))

    study, rng = LONG | {"repeats": 120}, random.Random(0)
    for round_, sign in enumerate([signal.SIGKILL] * 20 + [signal.SIGINT]):
        before = written()
        with bench.start(**study, placement={"workers": 1 + round_ % 2}) as process:
            try:
                if round_ % 5 == 0 and sign == signal.SIGKILL:  # while it starts
                    time.sleep(rng.uniform(0, 4))
                else:
                    bench.wait_for(lambda: written() > before)  # noqa: B023
                    time.sleep(rng.uniform(0, 0.05))
            finally:
                (os.kill if sign == signal.SIGKILL else os.killpg)(process.pid, sign)
            assert process.wait(60) == -sign
        if (bench.out / "results.json").exists():
            assert set(sb.load(bench.out)["status"]) <= {"ok"}
    assert 0 < Results(bench.out).missing < 480
    rivals = [bench.start(**study) for _ in range(2)]
    errors = [rival.communicate()[1] for rival in rivals]
    assert "" in errors
    assert all(not error or "Another study is writing" in error for error in errors)
    bench.run("whole", **study)
    assert_same(bench, "out", "whole")


def test_a_dry_run_lists_cells_and_foretells_their_time_and_writes_nothing(bench, capsys):
    study = {"plugins": [bench.plugin("sleepy", "time.sleep(0.005)")], "algorithms": ["sleepy", "ula"]}
    cells = bench.list_cells(**study, evaluations=100_000, repeats=2, tune=True)
    assert not bench.out.exists()
    assert cells["algorithm"].tolist() == ["sleepy", "sleepy", "ula", "ula"]
    assert cells["seconds"][1] >= 500 > cells["seconds"][3]  # it sleeps that long
    assert (cells["tuning_seconds"] > 0).tolist() == [True, False, True, False]

    path = bench.folder / "study.toml"
    path.write_text('algorithms = ["ula:step=0.5"]\ntargets = ["gaussian"]\nmetrics = ["w2"]\nchains = 64')
    command = ["run", str(path), "--out", str(bench.out), "--dry-run"]
    assert main(command) == 0
    assert "3 of 3 cells to run. Estimated time" in capsys.readouterr().out
    assert main([*command, "--json"]) == 0
    assert [cell["state"] for cell in json.loads(capsys.readouterr().out)] == ["to run"] * 3
