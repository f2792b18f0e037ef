import pytest

import samplerbench as sb
from samplerbench.cli.app import main
from samplerbench.studies.comparison.contrast import Contrast, StandardError
from samplerbench.studies.comparison.finding import ComparisonFinding

# Staying put half of the time keeps the law of a chain, and halves its ESS.
MOVE = "x - step * target.gradient(x) + np.sqrt(2 * step) * noise.normal(x.shape)"
STUDY = {"start": "target", "evaluations": 4000, "checkpoints": 1, "repeats": 1, "metrics": ("b2",)}
REGIMES = {"long": STUDY | {"regime": "long", "chains": 8}, "ensemble": STUDY | {"chains": 64}}


def lazy(share):
    return (
        f"y = {MOVE}; target.gradient(y); return np.where((noise.uniform(len(x)) < {share})[:, None], y, x)"
    )


@pytest.fixture(params=REGIMES)
def run(request, folder):
    return lambda share, seed=0: folder(first=lazy(share), seed=seed, **REGIMES[request.param])


def test_a_halved_ess_is_a_regression_and_a_new_seed_is_none(run):
    assert not sb.compare(run(1), run(1, seed=1), time=False)["regression"].any()
    frame = sb.compare(run(1), run(0.5, seed=1), time=False)
    row = frame.set_index("quantity").loc["ESS"]
    assert (row["aspect"], row["verdict"]) == ("mixing", "worse")
    assert row["old"] == pytest.approx(0.2 / 1.8, rel=0.15)
    assert row["new"] == pytest.approx(0.1 / 1.9, rel=0.15)
    assert "time" not in set(frame["aspect"])


def test_chains_too_slow_for_an_ess_are_compared_by_their_travel(folder):
    old, new = (
        folder(first=lazy(share), algorithms=("mine:step=0.00002",), **REGIMES["long"]) for share in (1, 0.5)
    )
    row = sb.compare(old, new).set_index("quantity").loc["squared distance travelled"]
    assert row["verdict"] == "worse"
    assert row["new"] / row["old"] == pytest.approx(0.5, rel=0.25)


def test_the_tolerance_and_markdown(folder, capsys):
    old, new = (
        str(folder(first=lazy(share), seed=seed, **REGIMES["long"])) for share, seed in ((1, 0), (0.5, 1))
    )
    assert main(["compare", old, new, "--no-time", "--tolerance", "0.8"]) == 0
    capsys.readouterr()
    assert main(["compare", old, new, "--no-time", "--tolerance", "0.2", "--markdown"]) == 1
    printed = capsys.readouterr().out
    assert printed.startswith("### samplerbench: Regression")
    assert "| worse | `mine:step=0.2` | `gaussian:dim=4` | ESS |" in printed
    assert "seconds" not in printed
    assert main(["compare", old, new, "--tolerance", "10"]) == 2


@pytest.mark.parametrize(
    ("change", "jump", "verdict"),
    [(-0.6, -0.7, "worse"), (-0.6, -0.05, "no change"), (-0.6, 0.7, "no change"), (-0.2, -0.7, "no change")],
)
def test_a_noisy_fall_in_ess_counts_only_if_the_jumps_fell_too(change, jump, verdict):
    row, support = ComparisonFinding("mixing", "ESS", old=1.0), (jump, StandardError(0.02, 6))
    contrast = Contrast(
        row, "mixing", change, [StandardError(0.2, 6)], 0.1, higher_is_better=True, support=support
    )
    assert contrast.judged(0.005).verdict == verdict
