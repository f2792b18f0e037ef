import numpy as np
import pytest

import samplerbench as sb
from samplerbench.studies.plan import make_plan
from samplerbench.studies.results import Results

STUDY = {
    "instrument": "law",
    "algorithms": ["ula:step=0.1", "ula:step=0.02", "exact"],
    "targets": ["gaussian:dim=3"],
    "chains": 64,
    "evaluations": 512,
}


def ula_w2(step, steps, dim, mean=3.0, variance=1.0):
    """From N(0, I), in closed form."""
    factor, limit = (1 - step) ** np.asarray(steps), 1 / (1 - step / 2)
    deviation = np.sqrt(limit + factor**2 * (variance - limit))
    return np.sqrt(dim * ((mean * factor) ** 2 + (deviation - 1) ** 2))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """MALA has a law in one dimension, and none in three."""
    out = tmp_path_factory.mktemp("laws")
    targets = [
        "gaussian:dim=3",
        {"spec": "gaussian:dim=1", "start": {"mean": 2.0, "variance": 0.25}},
    ]
    study = STUDY | {"algorithms": ["ula:step=0.1", "mala:step=0.3", "exact"], "targets": targets}
    sb.run(study | {"metrics": ["w2"], "repeats": 2, "checkpoints": 5}, out, workers=1)
    return out


def test_a_curve_is_the_closed_form_and_has_no_floor(folder):
    rows = sb.load(folder).query("target == 'gaussian:dim=1' and algorithm == 'ula:step=0.1'")
    assert rows["value"].to_numpy() == pytest.approx(ula_w2(0.1, rows["steps"], 1, 2.0, 0.25), rel=1e-9)
    assert (rows["floor"] == 0).all()
    assert set(rows["repeat"]) == {0}


def test_one_method_without_a_law_sends_all_on_that_target_to_their_draws(folder):
    frame = sb.load(folder)
    by_law = frame["method"].str.startswith("exact law").groupby(frame["target"])
    assert (
        by_law.all().to_dict() == by_law.any().to_dict() == {"gaussian:dim=1": True, "gaussian:dim=3": False}
    )
    assert "gaussian:dim=3 is scored by its draws, since mala" in (folder / "report.html").read_text()


def test_folders_with_different_instruments_are_neither_ranked_together_nor_compared(tmp_path):
    small = STUDY | {"algorithms": ["ula:step=0.1"], "metrics": ["w2"], "checkpoints": 2, "repeats": 1}
    for instrument in ("law", "draws"):
        sb.run(small | {"instrument": instrument}, tmp_path / instrument, workers=1)
    report = sb.report(tmp_path / "law", tmp_path / "draws")
    assert set(report.leaderboard["target"]) == {"gaussian:dim=3 [law]", "gaussian:dim=3 [draws]"}
    with pytest.raises(sb.Error, match="exact law"):
        sb.compare(tmp_path / "law", tmp_path / "draws")


def test_tuning_on_the_law_comes_near_the_best_step_of_the_closed_form(tmp_path):
    study = STUDY | {"algorithms": ["ula"], "metrics": ["w2"], "accuracy": 0.02, "evaluations": 2000}
    (settings,) = set(sb.run(study, tmp_path, workers=1)["settings"])

    def cost(step):
        above = ula_w2(step, np.arange(2001), 3) > 0.02
        return np.inf if above[-1] else above.nonzero()[0][-1] + 1

    assert cost(sb.algorithm(settings).parameters["step"]) <= 1.15 * min(
        map(cost, np.geomspace(1e-3, 1, 400))
    )


def test_one_law_that_is_tuned_from_two_default_steps_ties_with_itself(tmp_path):
    @sb.sampler
    def rewritten(x, target, noise, step=0.1):
        return x - step * target.gradient(x) + np.sqrt(2 * step) * noise.normal(x.shape)

    study = STUDY | {"algorithms": ["ula", rewritten], "targets": ["gaussian:dim=10,condition=10"]}
    sb.run(study, tmp_path, workers=1)
    costs = sb.report(tmp_path).tables["costs"]
    assert costs["evaluations"].nunique() == 2
    assert costs["outcome"].tolist() == ["tie", "tie"]
    assert set(Results(tmp_path).refinements["repeat"]) == {0}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"metrics": ["w2", "mmd"]}, "not mmd"),
        ({"start": "target"}, "starts from a normal law"),
        ({"algorithms": ["randomised-midpoint:step=0.1"]}, "only a lower bound"),
        ({"algorithms": ["ula:warmup=100"]}, "no exact law"),
    ],
)
def test_the_reason_for_scoring_draws_is_named(change, reason):
    plan = make_plan(STUDY | change)
    assert reason in plan.without_law["gaussian:dim=3"]
    assert not any(cell.by_law for cell in plan.cells)


def test_long_chains_take_no_law():
    with pytest.raises(sb.Error, match="how one chain mixes"):
        make_plan(STUDY | {"regime": "long"})
