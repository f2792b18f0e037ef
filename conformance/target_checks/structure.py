"""Checks of the forms on which exact laws rely: that a target is Gaussian, or a product."""

import numpy as np

from samplerbench.conformance.target_checks.evidence import Evidence, agree
from samplerbench.conformance.target_checks.subject import TargetUnderTest
from samplerbench.core.target import Factor


def check_gaussian_form(subject: TargetUnderTest) -> list[Evidence] | None:
    if (form := subject.target.structure.gaussian_form) is None:
        return None
    offsets, evidence = subject.probes - form.mean, []
    if form.rotation is not None:
        rotated = offsets @ form.rotation
        lengths = np.linalg.norm(offsets, axis=1)
        what = "length before and after the rotation"
        evidence.append(agree(what, lengths, np.linalg.norm(rotated, axis=1), 1e-9 * lengths))
        offsets = rotated
    base = subject.target.potential(np.array([form.mean]))
    quadratic = offsets**2 @ form.precisions / 2
    found = subject.target.potential(subject.probes.copy()) - base
    return [*evidence, agree("the quadratic and V", quadratic, found, 1e-8 * (1 + abs(base) + quadratic))]


def check_product(subject: TargetUnderTest, factors: tuple[Factor, ...]) -> list[Evidence]:
    target, x = subject.target, subject.probes
    covered = np.sort(np.concatenate([factor.coordinates for factor in factors]))
    if not np.array_equal(covered, np.arange(target.dim)) or any(line.dim != 1 for line, _ in factors):
        return [Evidence(False, "the factors must be one-dimensional, and hold each coordinate once")]
    terms = np.hstack(
        [
            line.potential(x[:, coordinates].reshape(-1, 1)).reshape(len(x), -1)
            for line, coordinates in factors
        ]
    )
    tolerance = 1e-9 * (1 + np.abs(terms).sum(axis=1))
    return [agree("the sum of the factors and V", terms.sum(axis=1), target.potential(x.copy()), tolerance)]
