import re
import sys
from pathlib import Path

import pytest

import samplerbench as sb
from samplerbench.studies.plan import make_plan

EXAMPLE = Path(__file__).parents[3] / "examples" / "long-chains" / "walk.py"
WALK = [sys.executable, str(EXAMPLE), "{start}", "{evaluations}", "{seed}", "{out}"]


def python(code, **keys):
    return {"command": [sys.executable, "-c", code, "{out}"], **keys}


@pytest.mark.slow
def test_a_program_is_marked_and_a_failing_one_spares_the_others(stored):
    broken = python("import sys; sys.exit('no licence found')", label="Broken")
    out = stored(algorithms=[{"command": WALK, "label": "Walk"}, broken, "mala"], evaluations=1000)
    rows = sb.load(out).query("metric == 'ess-per-evaluation'").groupby("algorithm").last()
    assert rows["status"].to_dict() == {"Broken": "failed", "Walk": "ok", "mala": "ok"}
    assert "exited with status 1: no licence found" in rows["note"]["Broken"]
    assert rows.loc["Walk", ["evaluations", "warmup_evaluations", "self_reported"]].tolist() == [
        1000,
        200,
        True,
    ]
    assert 0.03 < rows["value"]["Walk"] < 0.12  # a random walk gives about 0.3/dim
    assert re.search(r"^Walk \* .*‡.*‡: self-reported", sb.report(out).answer, re.MULTILINE | re.DOTALL)


def test_a_program_enters_an_ensemble(last_rows):
    row = last_rows(
        algorithms=[{"command": WALK}], regime="ensemble", chains=64, evaluations=50, metrics=["b2"]
    )
    assert (row["b2"]["status"], row["b2"]["evaluations"]) == ("ok", 250)
    assert row["b2"]["value"] < 0.1


ONE_CHAIN = (
    "import sys, random; open(sys.argv[1], 'w').write(''.join(f'{random.random()}\\n' for _ in range(99)))"
)


@pytest.mark.parametrize(
    ("entry", "chains", "cause"),
    [
        ({"command": "./no-such-program {out}"}, 1, "Cannot start ./no-such-program"),
        (python("pass"), 1, "wrote no draws"),
        (python(ONE_CHAIN), 1, "did not report its cost"),
        (python(f"{ONE_CHAIN}; print('evaluations=many')"), 1, "no count"),
        (python(ONE_CHAIN, evaluations_per_draw=2), 4, "The study has 4 chains"),
    ],
)
def test_faults_of_a_program_are_named(entry, chains, cause, last_rows):
    row = last_rows(algorithms=[entry], targets=["gaussian:dim=1"], chains=chains)["b2"]
    assert row["status"] == "failed"
    assert cause in row["note"]


def test_editing_a_program_redoes_its_cells(tmp_path):
    (study := tmp_path / "study.toml").write_text(
        'algorithms = [{ command = "python mine.py {out}" }]\ntargets = ["gaussian"]'
    )
    keys = []
    for code in ("old", "old", "new"):
        (tmp_path / "mine.py").write_text(code)
        keys.append(make_plan(study).cells[0].key)
    assert keys[0] == keys[1] != keys[2]
