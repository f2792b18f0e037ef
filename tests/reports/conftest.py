"""Made-up studies, whose errors are known functions of the cost."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from samplerbench.core.seeds import derive_seed
from samplerbench.reports import output
from samplerbench.reports.rendering import Drawing
from samplerbench.reports.sources import StudyFolder

BUDGETS = [2**k for k in range(11)]


def _rows(algorithm, error, *, pace=1e-3, width=0.05, floor=0.001, target="t", repeats=(0,), **changes):
    """`error` is a number or a function of the evaluations, `pace` the seconds for one, `width` relative."""
    for repeat in repeats:
        for budget in changes.get("budgets", BUDGETS):
            value = error(budget) if callable(error) else error
            yield {
                "algorithm": algorithm,
                "target": target,
                "repeat": repeat,
                "seed": derive_seed(algorithm, target, repeat) % 2**62,
                "checkpoint": budget,
                "evaluations": float(budget),
                "steps": float(budget),
                "seconds": pace * budget,
                "metric": "w2",
                "value": float(value),
                "low": value * (1 - width),
                "high": value * (1 + width),
                "floor": floor,
                "lower_bound": False,
                "method": "",
                "status": "ok",
                "note": "",
                "acceptance": np.nan,
                "interacting": False,
                "settings": algorithm,
                "family": "unknown",
                "dim": 2,
                "overhead": "",
                "mass": "none",
                "self_reported": False,
                "warmup_evaluations": 0.0,
                "machine": "desk",
                "threads": 1,
            } | {key: value for key, value in changes.items() if key != "budgets"}


def _folder(*methods, name="a", source="0", start=3.0, data="", tunings=(), draws_plots=None, **study):
    frame = pd.DataFrame([row for method in methods for row in method])
    laws = set(frame["target"][frame["method"].str.startswith("exact law")])
    study = {
        "name": name,
        "description": "",
        "chains": 64,
        "evaluations": int(frame["checkpoint"].max()),
        "checkpoints": len(BUDGETS),
        "repeats": 1,
        "tune": bool(tunings),
        "trials": 8,
        "accuracy": {},
        "algorithms": list(frame["algorithm"].unique()),
        "metrics": list(frame["metric"].unique()),
        "targets": [
            {
                "spec": spec,
                "start": start,
                "data": data,
                "code": "",
                "instrument": "law" if spec in laws else "draws",
            }
            for spec in frame["target"].unique()
        ],
    } | study
    machine = {"system": "", "processor": "", "cores": 1, "memory_gib": 1}
    manifest = {"format": 3, "study": study, "versions": {"source": source}, "machine": machine}
    return StudyFolder(Path("/nowhere", name), name, manifest, frame, tunings, draws_plots or {}, {}, "", {})


@pytest.fixture(scope="session")
def rows():
    return _rows


@pytest.fixture(scope="session")
def folder():
    return _folder


@pytest.fixture
def blank_figures(monkeypatch):
    """Spares a test of something else the time of drawing."""
    monkeypatch.setattr(
        Drawing, "files", lambda drawing: dict.fromkeys((drawing.suffix, "pdf"), b'<svg width="9pt">')
    )
    monkeypatch.setattr(output, "usable_cores", lambda: 1)
