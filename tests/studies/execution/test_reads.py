"""A stored result is reused only if nothing that it read has changed."""

import shutil
import sys

import filelock
import h5py
import pandas as pd
import pytest

import samplerbench as sb
from samplerbench.studies.results import Results

DATA = "Path(__file__).with_name('by')"


def states(bench, **study):
    return bench.list_cells(**study)["state"].tolist()


@pytest.mark.parametrize(
    ("body", "top"),
    [
        (f"x = x + np.loadtxt({DATA})", ""),
        ("x = x + shift()", f"import functools\nshift = functools.cache(lambda: np.loadtxt({DATA}))"),
    ],
    ids=["in each step", "once, and kept"],
)
def test_an_edited_data_file_redoes_its_cells_and_tuning_and_loses_none(bench, body, top):
    plugins = [bench.plugin("shifted", body, top), bench.plugin("other")]
    study = {"plugins": plugins, "algorithms": ["shifted", "other", "ula"], "tune": True, "repeats": 2}
    (bench.folder / "by").write_text("0")
    first, tunings = bench.run(**study), Results(bench.out).tunings
    (bench.folder / "by").write_text("5")
    second = bench.run(**study)
    assert "4 cells were already" in bench.said[-1]
    assert (second["value"] != first["value"]).tolist() == (first["algorithm"] == "shifted").tolist()
    assert Results(bench.out).tunings[0].trials != tunings[0].trials
    assert sb.load(next(bench.out.glob("earlier/plan-*"))).equals(first)
    assert bench.run(**study).equals(second)
    (bench.folder / "by").write_text("0")
    assert bench.run(**study).equals(first)


@pytest.mark.parametrize("path", [DATA, "'by'"], ids=["beside the plug-in", "in the working folder"])
def test_a_copy_of_a_project_goes_by_its_own_data(bench, monkeypatch, tmp_path_factory, path):
    bench.plugin("shifted", f"x = x + (lambda: np.loadtxt({path}))()")
    study = {"plugins": ["shifted.py"], "algorithms": ["shifted"]}
    (bench.folder / "by").write_text("0")
    monkeypatch.chdir(bench.folder)
    first = bench.run(**study)
    copy = shutil.copytree(bench.folder, tmp_path_factory.mktemp("elsewhere") / "copy")
    (copy / "by").write_text("5")
    monkeypatch.chdir(copy)
    assert bench.run(copy / "out", **study)["value"].iloc[-1] > first["value"].iloc[-1] + 1


def test_an_edited_hdf5_file_redoes_its_cells(bench):
    def write(value):
        with h5py.File(bench.folder / "by", "w") as file:
            file["shift"] = value

    body = f"import h5py\n    with h5py.File({DATA}) as file:\n        x = x + file['shift'][()]"
    study = {"plugins": [bench.plugin("mine", body)], "algorithms": ["mine"]}
    write(0.0)
    bench.run(**study)
    assert states(bench, **study) == ["stored"]
    write(3.0)
    assert states(bench, **study) == ["to run"]


def test_a_file_that_appears_redoes_a_cell_and_a_log_does_not(bench):
    body = (
        f"x = x + len(list({DATA}.glob('*')))\n"
        f"    log = {DATA}.with_name('log'); log.write_text(str(time.time())); log.read_text()"
    )
    study = {"plugins": [bench.plugin("mine", body)], "algorithms": ["mine"]}
    (bench.folder / "by").mkdir()
    bench.run(**study)
    assert states(bench, **study) == ["stored"]
    (bench.folder / "by" / "new").touch()
    assert states(bench, **study) == ["to run"]


def test_a_library_that_is_reinstalled_at_its_version_redoes_its_cells(bench, monkeypatch):
    site = bench.folder / "site-packages"
    (site / "shifts-1.0.dist-info").mkdir(parents=True)
    (site / "shifts-1.0.dist-info" / "METADATA").write_text("Name: shifts\nVersion: 1.0\n")
    monkeypatch.syspath_prepend(site)
    study = {
        "plugins": [bench.plugin("mine", "import shifts; x = x + shifts.BY")],
        "algorithms": ["mine", "ula"],
    }
    values = []
    for shift in ("0", "0", "5.0"):
        (site / "shifts.py").write_text(f"BY = {shift}")
        values.append(bench.run(**study).query("algorithm == 'mine'")["value"].iloc[-1])
        assert f"{2 if len(values) == 2 else 1} cells were already" in bench.said[-1] or len(values) == 1
    assert values[0] == values[1] < values[2] - 1
    sys.modules.pop("shifts", None)


def test_a_lock_that_a_killed_study_left_on_a_network_disk_is_named(bench, monkeypatch):
    monkeypatch.setattr(filelock, "FileLock", filelock.SoftFileLock)  # as where the disk has no flock
    bench.out.mkdir()
    (bench.out / ".lock").write_text("1234\nanother-node\n")
    with pytest.raises(sb.Error, match=r"delete .*out.\.lock"):
        bench.run()
    (bench.out / ".lock").unlink()
    assert len(bench.run())


@pytest.mark.parametrize("is_folder", [False, True])
def test_an_edited_parquet_file_redoes_its_cells(bench, is_folder):
    file = bench.folder / "by" / "part.parquet" if is_folder else bench.folder / "by"
    file.parent.mkdir(exist_ok=True)
    plugin = bench.plugin("mine", f"x = x + pd.read_parquet({DATA})['shift'][0]", "import pandas as pd")
    study = {"plugins": [plugin], "algorithms": ["mine"]}
    pd.DataFrame({"shift": [0.0]}).to_parquet(file)
    assert set(bench.run(**study)["status"]) == {"ok"}
    assert states(bench, **study) == ["stored"]
    pd.DataFrame({"shift": [3.0]}).to_parquet(file)
    assert states(bench, **study) == ["to run"]


@pytest.mark.parametrize("looks", [f"{DATA}.exists()", f"os.path.isfile({DATA})"])
def test_a_file_that_was_looked_for_redoes_a_cell_once_it_is_there(bench, looks):
    body = f"x = x + {looks}\n    own = {DATA}.with_name('own'); own.exists() or own.mkdir()"
    study = {"plugins": [bench.plugin("mine", body)], "algorithms": ["mine"]}
    bench.run(**study)
    assert states(bench, **study) == ["stored"]
    (bench.folder / "by").touch()
    assert states(bench, **study) == ["to run"]
