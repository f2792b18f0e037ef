"""True and false claims on targets that are no products, about samplers outside the catalogue.

Each exponent is known from the scheme's theory. It is claimed as it is, and wrong by 0.25 either way.
"""

import time
from pathlib import Path

import pandas as pd
import pytest

import samplerbench as sb
from samplerbench.core.plugins import load_plugin

DIMS = {"sweep": {"dim": [3, 6, 12, 25, 50, 100]}}
SQUARE = {"observable": "r^2"}

# Sampler, target (@ hides a rotated one behind bare functions), quantity, variable, exponent, other fields.
TRUTHS = [
    ("euler", "radial:dim=3", "bias", "step", 1, {}),
    ("euler", "radial:dim=100", "bias", "step", 1, {}),
    ("euler", "logistic-regression", "bias", "step", 1, {}),
    ("euler", "@log-cosh:dim=10,condition=10", "bias", "step", 1, {}),
    ("euler", "ring:dim=3", "bias", "step", 1, {}),
    ("euler", "@rippled:dim=4", "bias", "step", 1, {}),
    ("heun", "radial:dim=10", "bias", "step", 2, {}),
    ("heun", "logistic-regression:dim=20", "bias", "step", 2, {}),
    ("runge-kutta", "@log-cosh:dim=100", "bias", "step", 2, {}),
    ("plain-ubu", "radial:dim=100", "bias", "step", 2, {}),
    ("plain-ubu", "logistic-regression:dim=10", "bias", "step", 2, {}),
    ("plain-ubu", "ring:width=0.5", "bias", "step", 2, {}),
    ("interleaved-obabo", "radial:dim=20", "bias", "step", 2, {}),
    ("my-kinetic-euler:friction=4", "radial:dim=2", "bias", "step", 1, {}),
    ("half-order", "radial:dim=50", "bias", "step", 0.5, {}),
    ("midpoint", "radial:dim=4", "bias", "step", 2, {}),
    ("minibatch-euler", "logistic-regression:dim=3,rows=64", "bias", "step", 1, {}),
    ("euler", "radial:dim=10", "bias", "step", 2, {"metric": "kl"}),
    ("euler", "logistic-regression:dim=3", "bias", "step", 1, {"metric": "tv"}),
    ("euler", "@two-well:dim=3", "bias", "step", 1, {"metric": "w1"}),
    ("euler", "radial:dim=30", "steps", "accuracy", -1, {}),
    ("euler", "radial:dim=5", "steps", "accuracy", -0.5, {"metric": "kl"}),
    ("plain-ubu", "radial:dim=30", "steps", "accuracy", -0.5, {}),
    ("heun", "turned:dim=8", "evaluations", "accuracy", -0.5, {}),
    ("euler", "turned", "bias", "dim", 0.5, DIMS),
    ("euler", "turned", "steps", "dim", 0.5, DIMS | {"metric": "kl"}),
    ("plain-ubu", "turned", "steps", "dim", 0.25, DIMS),
    ("euler", "turned:dim=3", "steps", "condition", 1, {}),
    ("euler", "turned:dim=3", "evaluations", "condition", 0.5, {"fixed": {"accuracy": 1e-4}}),
    ("metropolis-langevin", "turned", "steps", "dim", 1 / 3, DIMS),
    ("metropolis-langevin", "turned", "gap", "dim", -1 / 3, DIMS | {"parameters": {"step": "0.3*d^(-1/3)"}}),
    ("euler", "logistic-regression", "strong-error", "step", 1, {"fixed": {"time": 0.1}}),
    ("runge-kutta", "radial:dim=3", "strong-error", "step", 1.5, {}),
    ("plain-ubu", "radial:dim=50", "strong-error", "step", 2, {}),
    ("heun", "turned:dim=5", "weak-error", "step", 2, SQUARE),
    ("euler", "radial:dim=4", "asymptotic-variance", "step", -1, SQUARE),
    ("euler", "radial:dim=20", "contraction", "step", 1, {}),
]
WRONG_LIMITS = [
    ("euler:width=1.01", "radial:dim=3"),
    ("euler:width=1.01", "@log-cosh:dim=100"),
    ("euler:width=1.01", "logistic-regression"),
    ("clipped", "radial:dim=10"),
]


def claims_of(sampler, target, quantity, variable, exponent, fields):
    """The claim, and whether it is true."""
    stronger = (1 if variable in ("step", "accuracy") else -1) * (
        -1 if quantity in ("gap", "contraction") else 1
    )
    base = {"algorithm": sampler, "target": target, "quantity": quantity, "metric": "w2"} | fields
    for shift in (0, -0.25, 0.25):
        yield base | {"name": f"{shift:+}", "order": {variable: exponent + stronger * shift}}, shift <= 0


@pytest.mark.slow
def test_no_verdict_of_the_grid_is_wrong_and_few_are_inconclusive(unlisted):
    load_plugin(Path(__file__).parents[1] / "claims" / "schemes.py")
    cases = [(truth, list(claims_of(*truth))) for truth in TRUTHS]
    for sampler, target in WRONG_LIMITS:
        truth = (sampler, target, "bias", "step", 1, {})
        cases.append(((*truth[:4], 0, {}), [(next(claims_of(*truth))[0], False)]))
    frames = []
    for (sampler, spec, quantity, variable, exponent, _), claims in cases:
        target, began = unlisted.rotated(spec[1:]) if spec[0] == "@" else spec, time.process_time()
        frame = sb.verify([claim | {"target": target} for claim, _ in claims])
        frames.append(frame.assign(is_true=[is_true for _, is_true in claims], exponent=exponent))
        first = frame.iloc[0]
        print(
            f"{sampler} on {spec}, {quantity} in {variable}: {first.measured:.3f} "
            f"[{first.low:.3f}, {first.high:.3f}] for {exponent:.3g}; {', '.join(frame.verdict)}; "
            f"{time.process_time() - began:.0f} s. {first.note if first.verdict == 'inconclusive' else ''}",
            flush=True,
        )
    grid = pd.concat(frames)
    decided = grid[grid.verdict != "inconclusive"]
    wrong = decided[(decided.verdict == "violated") == decided.is_true]
    miss = (decided.measured - decided.exponent).abs().max()
    print(
        f"{len(grid)} verdicts, {len(wrong)} wrong, {len(grid) - len(decided)} undecided; off by {miss:.3f}"
    )
    assert len(grid) >= 100
    assert wrong.empty
    assert len(decided) >= 0.9 * len(grid)
    assert miss < 0.1
    assert (grid.verdict[~grid.is_true] == "violated").all()
