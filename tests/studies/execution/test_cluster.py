import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest

import samplerbench as sb

ROOT = Path(__file__).parents[3]
FOLDERS = ("core", "formats", "targets", "algorithms", "metrics", "laws", "studies")


class Cluster:
    """Dask's own commands, on loopback."""

    def __init__(self, bench):
        self.folder, self.processes = bench.folder / "cluster", []
        self.folder.mkdir()
        file = self.folder / "scheduler.json"
        options = ("--port", "0", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        self.scheduler = self._dask("scheduler", *options, "--scheduler-file", file)
        bench.wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("\n}"))
        self.address = json.loads(file.read_text())["address"]

    def _dask(self, *arguments, **variables):
        command = [sys.executable, "-m", "dask", *map(str, arguments), "--host", "127.0.0.1"]
        process = subprocess.Popen(
            command, cwd=self.folder, env=os.environ | variables, start_new_session=True
        )
        self.processes.append(process)
        return process

    def add_worker(self, name, *options, **variables):
        options += ("--nthreads", 1, "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        return self._dask("worker", self.address, "--name", name, *options, WORKER=name, **variables)

    def stop(self):
        for process in self.processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@pytest.fixture
def cluster(bench):
    cluster = Cluster(bench)
    yield cluster
    cluster.stop()


def test_dask_gives_the_local_numbers_without_the_files_and_with_a_worker_killed(bench, cluster):
    cluster.add_worker("doomed", "--no-nanny")
    files, killed = bench.folder / "files", bench.folder / "killed"
    files.mkdir()
    (files / "beside.py").write_text("def shrink(x): return 0.99 * x")
    (files / "data.csv").write_text("u,y\n0.5,1\n-1,0\n2,1\n0.1,0\n")
    (files / "start.csv").write_text("intercept,u\n1,2\n")
    body = f"""import beside
    x = beside.shrink(x) + SHIFT[0]
    if index == 5 and os.environ.get("WORKER") == "doomed":
        Path({str(killed)!r}).touch()
        os.kill(os.getppid(), signal.SIGKILL)"""
    top = (
        "import beside\nSHIFT = np.loadtxt(Path(__file__).with_name('start.csv'), delimiter=',', skiprows=1)"
    )
    plugin = bench.plugin("mine", body, top).rename(files / "mine.py")
    study = {
        "plugins": [plugin],
        "algorithms": ["mine", "mala"],
        "targets": [{"spec": f"logistic-regression:data={files}/data.csv", "start": files / "start.csv"}],
        "tune": True,
        "repeats": 2,
    }
    local = bench.run("local", **study)

    def meddle(doing, *_):
        if doing.startswith("tuning mala"):
            bench.wait_for(killed.exists)
            shutil.rmtree(files)  # so that the worker which takes over cannot read them
            cluster.add_worker("spare")  # under a nanny, as is Dask's default

    remote = bench.run("remote", {"scheduler": cluster.address}, meddle, **study)
    assert killed.exists()
    assert set(local["status"]) == {"ok"}
    pd.testing.assert_frame_equal(bench.numbers(remote), bench.numbers(local), check_exact=True)


@pytest.mark.slow
def test_two_workers_share_a_study_and_one_is_killed_on_the_way(bench, cluster):
    doomed, _ = cluster.add_worker("a", "--no-nanny"), cluster.add_worker("b")
    note = "Path(__file__).with_name(os.environ.get('WORKER', 'local')).touch(); time.sleep(1e-4)"
    study = {"plugins": [bench.plugin("mine", note)], "algorithms": ["mine", "mala"], "repeats": 30}

    def kill(_, finished, total):
        if finished > 10 and (bench.folder / "a").exists() and (bench.folder / "b").exists():
            doomed.kill()

    remote = bench.run("remote", {"scheduler": cluster.address}, kill, **study)
    assert doomed.wait(10) == -signal.SIGKILL
    for workers in (1, 2):
        local = bench.run(str(workers), {"workers": workers}, **study)
        pd.testing.assert_frame_equal(bench.numbers(remote), bench.numbers(local), check_exact=True)


@pytest.mark.slow
def test_hangs_and_crashes_fail_alone_on_dask(bench, cluster):
    cluster.add_worker("only")
    faults = {"hangs": "time.sleep(1000)", "exits": "os._exit(1)", "killed": "os.kill(os.getpid(), 9)"}
    plugins = [bench.plugin(name, f"if index == 5: {fault}") for name, fault in faults.items()]
    placement = {"scheduler": cluster.address}
    frame = bench.run(placement=placement, plugins=plugins, algorithms=[*faults, "ula"], time_limit=2)
    last = frame.groupby("algorithm", sort=False).last()
    assert last["status"].tolist() == ["failed"] * 3 + ["ok"], last["note"].tolist()
    for note, cause in zip(last["note"], ("time limit", "status 1", "SIGKILL"), strict=False):
        assert cause in note


@pytest.mark.slow
def test_a_stopped_study_frees_its_worker_and_a_lost_scheduler_is_named(bench, cluster):
    cluster.add_worker("only")
    marker, placement = bench.folder / "hanging", {"scheduler": cluster.address}
    plugin = bench.plugin("hangs", f"if index == 5: Path({str(marker)!r}).touch(); time.sleep(1000)")
    with bench.start("hung", placement, plugins=[str(plugin)], algorithms=["hangs"]) as study:
        try:
            bench.wait_for(marker.exists)
        finally:
            study.kill()
    with bench.start("next", placement) as study:  # apart, so that a worker that stays busy fails the test
        try:
            assert study.wait(180) == 0
        finally:
            study.kill()

    def kill(_, finished, total):
        if finished:
            cluster.scheduler.kill()

    with pytest.raises(sb.Error, match="Lost the Dask scheduler"):
        bench.run("cut", placement, kill, repeats=100)
    with pytest.raises(sb.Error, match=f"Cannot reach a Dask scheduler at {cluster.address}"):
        bench.run("never", placement)
    assert not (bench.folder / "never").exists()


@pytest.mark.slow
def test_a_worker_with_other_source_is_refused_by_name(bench, cluster):
    other = shutil.copytree(ROOT / "interface", bench.folder / "other" / "samplerbench")
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, other / folder)
    with (other / "algorithms" / "exact.py").open("a") as file:
        file.write("# edited\n")
    cluster.add_worker("stale", PYTHONPATH=str(other.parent))
    with pytest.raises(sb.Error, match=r"Dask worker stale at .* samplerbench source"):
        bench.run(placement={"scheduler": cluster.address})


def test_a_missing_extra_names_the_install_command(bench, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(sb.Error, match=r"pip install .*\[dask\]"):
        bench.run(placement={"scheduler": "never-reached"})
