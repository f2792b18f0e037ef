"""True and false claims about samplers that the catalogue does not use, and the catalogue itself."""

import tomllib
from pathlib import Path

import pytest

import samplerbench as sb
from samplerbench.claims import catalogue
from samplerbench.claims.verdict import judge

pytestmark = pytest.mark.slow

# The order of the bias in W2. ABOBA and Leimkuhler–Matthews have none on Gaussians.
ORDERS = {
    "my-heun": 2,
    "my-implicit-euler": 1,
    "my-tamed": 1,
    "my-half-order": 0.5,
    "my-kinetic-euler": 1,
    "my-aboba": 2,
    "my-leimkuhler-matthews": 2,
}
EXACT_ON_GAUSSIANS = ("my-aboba", "my-leimkuhler-matthews")
WORSE = {"step": -1, "dim": +1, "accuracy": -1}


def _grid():
    for algorithm, order in ORDERS.items():
        for target in ("gaussian", "log-cosh")[algorithm in EXACT_ON_GAUSSIANS :]:
            for metric in ("w2", "kl", "tv", "w1") if target == "gaussian" else ("w2",):
                power = 2 if metric == "kl" else 1
                yield algorithm, target, metric, "bias", {"step": order * power}
                steps = {"dim": 0.5 / order, "accuracy": -1 / (order * power)}
                yield algorithm, target, metric, "steps", steps


def test_the_grid_has_no_wrong_verdict(verdicts):
    """A measurement does not depend on the claimed exponent, so each is judged against three."""
    outcomes, errors = [], []
    for algorithm, target, metric, quantity, truth in _grid():
        wrong = {variable: exponent - 0.25 * WORSE[variable] for variable, exponent in truth.items()}
        for variable, row in verdicts(algorithm, target, quantity, metric=metric, order=wrong).iterrows():
            exponent, worse = truth[variable], WORSE[variable]
            case = f"{algorithm} {target} {metric} {variable}: {row.low:.3f} to {row.high:.3f}"
            assert row.verdict in ("violated", "inconclusive"), case
            outcomes.append(row.verdict)
            for claimed, right in ((exponent, "tight"), (exponent + 0.25 * worse, "holds")):
                outcomes.append(verdict := judge(row.low, row.high, claimed, worse))
                assert verdict in (right, "holds", "inconclusive"), case
            if "inconclusive" in outcomes[-3:]:
                print(case, row.method, row.note)
            else:
                errors.append((abs(row.measured - exponent), case))
    print(f"{len(outcomes)} verdicts, {outcomes.count('inconclusive')} inconclusive; worst: {max(errors)}")
    assert outcomes.count("inconclusive") <= 0.1 * len(outcomes)
    assert max(errors)[0] <= 0.03


LANGEVIN = tomllib.loads(Path(catalogue.__file__).with_name("langevin.toml").read_text(encoding="utf-8"))
TIGHT = (
    "ula-w2-sharp",
    "underdamped-w2",
    "splitting-w2",
    "arrhenius",
    "rwm-scaling",
    "mala-scaling",
    "hmc-scaling",
)


@pytest.mark.parametrize("name", [claim["name"] for claim in LANGEVIN["claim"]])
def test_the_catalogue(name):
    assert set(sb.verify(name).verdict) <= ({"tight"} if name in TIGHT else {"tight", "holds"})
