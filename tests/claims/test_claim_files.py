import json
import shutil
from pathlib import Path

import pytest

import samplerbench as sb
from samplerbench.claims import catalogue
from samplerbench.claims.store import VerdictStore
from samplerbench.claims.sweep_plan import SweepPlan
from samplerbench.claims.verifier import prepare
from samplerbench.cli.app import main

MINE = """
import numpy as np
import samplerbench as sb

@sb.sampler
def my_scheme(x, target, noise, step=0.1):
    return x - step * target.gradient(x) + np.sqrt(2 * step) * noise.normal(x.shape)
"""
BIAS = """
plugins = ["mine.py"]

[[claim]]
name = "first-order bias"
algorithm = "my-scheme"
target = "log-cosh:dim=1"
metric = "w2"
quantity = "bias"
order = { step = 1 }
"""
COMPLEXITY = """
[[claim]]
name = "complexity"
algorithm = "my-scheme"
target = "gaussian"
metric = "w2"
quantity = "steps"
order = { dim = 0.5, accuracy = -1 }
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a claim file and its plug-in, away from the working directory."""
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "paper").mkdir()

    def write(text=BIAS, plugin=MINE):
        (folder / "mine.py").write_text(plugin)
        (folder / "my_claims.toml").write_text(text)
        return "paper/my_claims.toml"

    return write


def test_a_users_file_beside_a_catalogue_claim(write):
    frame = sb.verify("Langevin_KL_decay", write(BIAS + COMPLEXITY))
    assert list(frame.claim.unique()) == ["langevin-kl-decay", "first-order bias", "complexity"]
    mine = frame[frame.claim != "langevin-kl-decay"]
    assert mine.variable.tolist() == ["step", "dim", "accuracy"]
    assert mine.verdict.tolist() == ["tight"] * 3
    assert mine.measured.tolist() == pytest.approx([1, 0.5, -1], abs=0.005)
    assert not Path("verdicts").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("order =", "oder =", "'oder'. The nearest is 'order'"),
        ("order = { step = 1 }", "", "order: is missing"),
        ("step = 1", 'step = "first"', "order, step: it should be a number"),
        ("step = 1", "step = true", "order, step"),
        ("step = 1", "step = nan", "order, step"),
        ("step = 1", "stpe = 1", "order: Unknown variable 'stpe'. The nearest is 'step'"),
        ("step = 1", "accuracy = 1", "order: Unknown variable 'accuracy'"),
        ('"bias"', '"steps"', "order: the step is chosen"),
        ('"bias"', '"bais"', "quantity: Unknown quantity 'bais'. The nearest is 'bias'"),
        ('"w2"', '"w3"', "metric: Unknown metric"),
        ('metric = "w2"', "", "metric: is missing"),
        (
            '"my-scheme"',
            '"my-shceme"',
            "algorithm: Unknown algorithm 'my-shceme'. The nearest is 'my-scheme'",
        ),
        ('"my-scheme"', "3", "algorithm: it should be a spec"),
        ("log-cosh:", "logcosh:", "target: Unknown target 'logcosh'"),
        ("order =", "sweep = { step = [0.1] }\norder =", "sweep, step"),
        ("order =", "sweep = { step = [0, 0.1] }\norder =", "sweep, step, item 1"),
        ("order =", "sweep = { dim = [1, 10] }\norder =", "sweep: dim has no order"),
        ("order =", "fixed = { dim = 0 }\norder =", "dim=0 is not valid"),
        ("order =", "fixed = { step = 0.1 }\norder =", "fixed: step"),
        ("order =", "start = { variance = -1 }\norder =", "start, variance"),
        ("order =", 'parameters = { friction = "m" }\norder =', "parameters: Unknown parameter 'friction'"),
        ("order =", 'bound = "exp(-mm*k)"\norder =', "bound: Unknown name 'mm'. The nearest is 'm'"),
        ("order =", 'bound = "k.real"\norder =', "bound: 'k.real' is not arithmetic"),
        ("order =", 'assumes = ["convex"]\norder =', "assumes, item 1: Unknown assumption"),
        ("order =", 'extends = "ula-w3"\norder =', "extends: Unknown claim"),
        ("[[claim]]", "[[claims]]", "The nearest is 'claim'"),
        ("mine.py", "gone.py", "gone.py"),
        ("step = 1 }", "step = 1", "not valid TOML"),
    ],
)
def test_a_malformed_file_names_the_field(write, old, new, message):
    with pytest.raises(sb.Error) as refusal:
        sb.verify(write(BIAS.replace(old, new)))
    assert message in str(refusal.value)


def test_an_unknown_claim_gets_the_nearest(write, capsys):
    assert main(["verify", "ula-k1"]) == 2
    assert "The nearest is 'ula-kl'" in capsys.readouterr().err
    assert not Path("verdicts").exists()


def test_two_files_may_give_their_samplers_one_name(write):
    write(plugin=MINE.replace("2 * step", "step"))
    shutil.copytree("paper", "broken")
    assert sb.verify("broken/my_claims.toml", write()).verdict.tolist() == ["violated", "tight"]


def test_a_sampler_that_raises_is_named(write):
    with pytest.raises(sb.Error, match="ZeroDivisionError"):
        sb.verify(write(plugin=MINE.replace("return x", "return 1 / 0 + x")))


def test_the_command_keeps_every_run(write, capsys):
    assert main(["verify", write(BIAS.replace("first-order bias", "<b>[red]first"))]) == 0
    assert "<b>[red]first" in capsys.readouterr().out
    assert main(["verify", write(plugin=MINE.replace("2 * step", "step") + "print('hello')"), "--json"]) == 1
    (record,) = json.loads(capsys.readouterr().out)
    assert (record["claim"], record["verdict"]) == ("first-order bias", "violated")
    assert main(["verify", write()]) == 0

    store = VerdictStore("verdicts")
    runs = store.runs()
    assert [run.results[0].findings[0].verdict for run in runs] == ["tight", "violated", "tight"]
    assert {run.format for run in runs} == {2}
    points = runs[0].results[0].findings[0].series[0].points
    assert points[-1].value / points[-1].x == pytest.approx(0.361, abs=0.002)
    page = store.page.read_text()
    assert "&lt;b&gt;[red]first" in page
    assert "<b>[red]" not in page
    assert page.count("<img src=") == 2  # figures; a formula's image has a class


@pytest.mark.parametrize("name", ["report.html", "results.json"])
def test_other_results_are_never_overwritten(write, capsys, name):
    Path("results").mkdir()
    Path("results", name).write_text("a study")
    assert main(["verify", write(), "--out", "results"]) == 2
    assert "holds other results" in capsys.readouterr().err
    assert [(path.name, path.read_text()) for path in Path("results").iterdir()] == [(name, "a study")]


def test_a_later_format_is_left_alone(write):
    Path("verdicts").mkdir()
    Path("verdicts/verdicts-20990101T0-0.json").write_text('{"format": 3}')
    with pytest.raises(sb.Error, match="format 3"):
        sb.verify(write(), out="verdicts")


def test_every_catalogue_claim_is_well_formed():
    assert [ready.claim.name for ready in prepare([], {})] == list(catalogue.summaries())


def test_the_example_confirms_true_claims_and_catches_a_false_one():
    frame = sb.verify(Path(__file__).parents[2] / "examples" / "my_claims.toml")
    assert frame.groupby("claim", sort=False)["verdict"].agg(set).to_dict() == {
        "second-order bias": {"tight"},
        "complexity": {"tight"},
        "published bound": {"holds"},
        "wishful third order": {"violated"},
    }


def test_a_copy_of_a_catalogue_file_is_a_claim_file(write):
    text = Path(catalogue.__file__).with_name("nonreversible.toml").read_text(encoding="utf-8")
    assert "typeset" in text
    ready = prepare([write(text)], {})
    assert len(ready) == text.count("[[claim]]")


def first_setting(source, variable="step", **changes):
    (ready,) = prepare([source], changes)
    case = ready.cases[0]
    return case.at(SweepPlan(case, ready.quantity, is_exact=True).regimes(variable)[0])


STEP_BIAS = {"name": "mine", "metric": "w2", "quantity": "bias", "order": {"step": 1}}


@pytest.mark.parametrize(
    ("algorithm", "target", "shares"),
    [
        ("sgd-sampler", "exponential-weights:share=0.9", (0.2, 0.9)),
        ("sgd-sampler:share=0.1", "exponential-weights", (0.1, 0.75)),
        ("sgd-sampler:share=0.1", "exponential-weights:share=0.9", (0.1, 0.9)),
    ],
)
def test_a_number_in_one_spec_leaves_its_namesake_in_the_other_alone(algorithm, target, shares):
    setting = first_setting(STEP_BIAS, algorithm=algorithm, target=target)
    assert (setting.algorithm.share, setting.target.share) == shares


def test_a_parameter_that_takes_words_is_no_variable():
    setting = first_setting(STEP_BIAS, algorithm="mala", target="boltzmann-gibbs", fixed={"mass": 2})
    assert (setting.algorithm.mass, setting.target.mass) == (None, 2)


def test_a_targets_data_is_found_beside_the_claim_file(write):
    target = "logistic-regression:data=rows.csv"
    claim = BIAS.replace("log-cosh:dim=1", target) + "fixed = { prior = 1 }\nassumes = 'prior > 2'"
    path = write(claim)
    Path("paper/rows.csv").write_text("y,beside\n0,0.5\n1,1.5\n1,2.5\n")
    assert list(sb.verify(path).verdict) == ["not-applicable"]
    Path("rows.csv").write_text("y,here\n0,0.5\n1,1.5\n")
    for changes, column in (({}, "beside"), ({"target": target}, "here")):
        assert prepare([path], changes)[0].cases[0].target.names == ("intercept", column)
