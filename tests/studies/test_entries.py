"""Labels, entries that stand twice, and a study's claims."""

import tomllib

import pytest

import samplerbench as sb
from samplerbench.claims.store import VerdictStore
from samplerbench.reports.repeating import study_file
from samplerbench.studies.plan import make_plan

STUDY = {"algorithms": ["ula:step=0.1"], "metrics": ["w2"], "chains": 256, "evaluations": 4, "repeats": 1}
TWICE = [
    "gaussian:dim=1",
    {"spec": "gaussian:dim=1", "start": 10},
    {"spec": "gaussian:dim=1", "start": {"mean": -20.0}, "label": "Far & away"},
]


def test_a_target_stands_once_for_each_start(tmp_path):
    frame = sb.run(STUDY | {"targets": TWICE}, tmp_path, workers=1)
    last = frame[frame["checkpoint"] == 4].set_index("target")["value"].to_dict()
    means = {"gaussian:dim=1": 3, "gaussian:dim=1 from 10.0": 10, "Far & away": 20}
    # The mean of 256 draws has a standard error of 1/16.
    assert last == pytest.approx({label: mean * 0.9**4 for label, mean in means.items()}, abs=0.25)


def test_the_stored_recipe_plans_the_same_cells():
    plan = make_plan(STUDY | {"targets": TWICE})
    again = make_plan(tomllib.loads(study_file(plan.settings())))
    assert [cell.key for cell in again.cells] == [cell.key for cell in plan.cells]


@pytest.mark.parametrize("targets", [["gaussian", "Gaussian"], [{"spec": "gaussian", "start": 1}] * 2])
def test_the_same_target_and_start_twice_is_refused(targets):
    with pytest.raises(sb.Error, match="twice"):
        make_plan(STUDY | {"targets": targets})


def test_a_sampler_under_two_labels_gets_two_seeds_and_the_first_keeps_its_own():
    entries = [{"spec": "ula:step=0.1", "label": label} for label in "AB"]
    first, second = make_plan(STUDY | {"algorithms": entries, "targets": ["gaussian"]}).cells
    (alone,) = make_plan(STUDY | {"targets": ["gaussian"]}).cells
    assert alone.seed == first.seed != second.seed


def test_a_study_verifies_its_claims_and_refuses_a_bad_one_before_it_runs(tmp_path):
    study = STUDY | {"targets": ["gaussian"]}
    with pytest.raises(sb.Error, match="no-such-claim"):
        sb.run(study | {"claims": ["no-such-claim"]}, tmp_path / "bad")
    assert not (tmp_path / "bad").exists()
    claim = 'name = "mine"\nalgorithm = "ula"\ntarget = "gaussian"\nmetric = "w2"\nquantity = "bias"\n'
    (tmp_path / "claims.toml").write_text(f"[[claim]]\n{claim}order = {{ step = 1 }}\n")
    sb.run(study | {"claims": [str(tmp_path / "claims.toml")]}, tmp_path / "good", workers=1)
    assert [result.claim for result in VerdictStore(tmp_path / "good").latest()] == ["mine"]
