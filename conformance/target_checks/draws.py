"""Checks that exact draws follow exp(−V), with no help from the target's other declarations."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from samplerbench.conformance.target_checks.evidence import (
    Evidence,
    average_to_zero,
    critical_score,
)
from samplerbench.conformance.target_checks.subject import TargetUnderTest
from samplerbench.core.arrays import Array
from samplerbench.metrics.estimation.effective import effective_points
from samplerbench.metrics.estimation.samples import make_sample


def check_draws(subject: TargetUnderTest) -> list[Evidence] | None:
    if not subject.has_draws:
        return None
    target, x = subject.target, subject.draws
    potential = target.potential(x.copy())
    if outside := (~np.isfinite(potential)).sum():
        return [Evidence(False, f"V is not finite at {outside:,} of {len(x):,} draws")]
    if not np.array_equal(target.draw(8, subject.seed), target.draw(8, subject.seed)):
        return [Evidence(False, "one seed gives different draws: take all randomness from `rng`")]
    bounded = np.tanh((x - subject.centre) / subject.scale)
    evidence = [_independence(bounded), _balance(subject, potential)]
    if subject.has_gradient and subject.has_full_support:
        evidence.append(_stein(target.gradient(x.copy()) * subject.scale, bounded))
    return evidence + _marginals(subject)


def check_reference_draws(subject: TargetUnderTest) -> list[Evidence] | None:
    """Stein identities on the free scale, which has no edge, with the draws thinned until independent."""
    if "reference draws" not in (target := subject.target).offers:
        return None
    if not subject.has_gradient or (target.free is target and not subject.has_full_support):
        return []
    effective = effective_points(
        make_sample(target.truth.reference_draws, what="The reference draws"), subject.seed
    )
    if effective.doubt:
        return [Evidence(False, effective.doubt)]
    z = target.to_free(effective.points)
    scale = z.std(axis=0)
    return [_stein(target.free.gradient(z.copy()) * scale, np.tanh((z - z.mean(axis=0)) / scale))]


def _independence(bounded: Array) -> Evidence:
    """In each run of four independent draws, the first two are no more alike than the first and third."""
    first, second, third = (bounded[k : len(bounded) // 4 * 4 : 4] for k in range(3))
    far = np.roll(third, len(third) // 2, axis=0)
    return average_to_zero("independence of successive draws", np.abs(first - second) - np.abs(first - far))


def _stein(gradient: Array, bounded: Array) -> Evidence:
    """E[f ∂ᵢV] = E[∂ᵢf], for f = 1 and for a tanh of xᵢ and of its neighbour. It sees each mode's shape."""
    identities = [gradient, gradient * bounded - (1 - bounded**2)]
    if gradient.shape[1] > 1:
        identities.append(gradient * np.roll(bounded, 1, axis=1))
    return average_to_zero("Stein identities", np.hstack(identities))


def _shifts(subject: TargetUnderTest) -> Iterator[Array]:
    """Moves that are likely to carry one mode onto another."""
    pilot = subject.pilot - subject.pilot.mean(axis=0)
    widest = subject.rng("shifts").standard_normal(subject.target.dim)
    for _ in range(20):
        widest = pilot.T @ (pilot @ widest)
        widest /= np.linalg.norm(widest) or 1.0
    for projection in (pilot @ widest, *pilot.T[np.argsort(-pilot.var(axis=0))[:3]]):
        if (side := projection > 0).any() and not side.all():
            yield pilot[side].mean(axis=0) - pilot[~side].mean(axis=0)
    if subject.target.dim <= 8:  # beyond that, the difference of two draws is mostly noise
        yield from pilot[:8] - pilot[8:16]


def _balance(subject: TargetUnderTest, potential: Array) -> Evidence:
    """As much mass flows forwards through a map as backwards, if moves are accepted by Barker's rule.

    Stein identities hold for any mixture of far-apart modes. A shift from one mode to another does not.
    """
    x, centre, dim = subject.draws - subject.centre, subject.centre, subject.target.dim

    def flow(moved: Array, log_jacobian: float = 0.0) -> Array:
        accepted: Array = expit(potential - subject.target.potential(centre + moved) + log_jacobian)
        return np.nan_to_num(accepted)

    stretch = 1 + dim**-0.5
    balances = [flow(x * stretch, dim * np.log(stretch)) - flow(x / stretch, -dim * np.log(stretch))]
    for shift in _shifts(subject):
        forwards, backwards = flow(x + shift), flow(x - shift)
        position = x @ shift / (shift @ shift or 1.0)
        # The second form weighs each move by where it is halfway.
        balances += [
            forwards - backwards,
            np.tanh(position + 0.5) * forwards - np.tanh(position - 0.5) * backwards,
        ]
    flows = np.column_stack(balances)
    # Where a move is almost never accepted, a few draws carry the mean and its error is unknown.
    busy = np.abs(flows).sum(axis=0) > 20
    return average_to_zero("balance of shifts and stretches", flows * busy)


def _marginals(subject: TargetUnderTest) -> list[Evidence]:
    """The Dvoretzky–Kiefer–Wolfowitz bound, against quadrature."""
    if (grid := subject.grid) is None:
        return []
    n, gap = subject.n, 0.0
    for axis, column in enumerate(np.sort(subject.draws, axis=0).T):
        below, error = grid.tail(axis, column, upper=False)
        gap = max(gap, (np.abs(below - (np.arange(n) + 0.5) / n) - error).max())
    # P(gap > z/(2√n)) ≤ 2exp(−z²/2), which is 13 times the normal's two tails at z = 5.
    limit = critical_score(13 * subject.target.dim) / (2 * np.sqrt(n))
    return [
        Evidence(bool(gap <= limit), f"marginals against quadrature: {gap:.2g} off, of {limit:.2g} allowed")
    ]
