"""Checks that V, ∇V and ∇²V are evaluated rightly."""

import numpy as np

from samplerbench.conformance.target_checks.evidence import ROUNDING, Evidence, agree
from samplerbench.conformance.target_checks.subject import SPECIAL_PROBES, TargetUnderTest
from samplerbench.core.arrays import Array

_HESSIAN_NUMBERS = 4 * 10**6


def _same(first: Array, second: Array) -> bool:
    """Equal but for the order of summation."""
    size = np.abs(second[np.isfinite(second)]).max(initial=0)
    return bool(np.allclose(first, second, rtol=0, atol=1e-9 * size, equal_nan=True))


def check_potential(subject: TargetUnderTest) -> list[Evidence]:
    """V is a function of each point alone. Outside the support it may be +∞ or NaN."""
    x = subject.starts
    together = subject.target.potential(x.copy())
    apart = np.concatenate([subject.target.potential(row[None].copy()) for row in x[:8]])
    finite, alike = len(subject.probes), _same(apart, together[:8])
    return [
        Evidence(finite > SPECIAL_PROBES, f"V is finite at {finite or 'none'} of the points tried"),
        Evidence(alike, f"V at a point {'is free of' if alike else 'depends on'} the other points of a call"),
    ]


def check_gradient(subject: TargetUnderTest) -> list[Evidence] | None:
    """Central differences along random directions. Each point is judged at the step that suits it best."""
    if not subject.has_gradient:
        return None
    # The special points may sit on a kink, where there is no gradient to be right about.
    target, x, rng = subject.target, subject.probes[SPECIAL_PROBES:], subject.rng("gradient")
    direction = subject.scale * rng.standard_normal(x.shape)
    terms = target.gradient(x.copy()) * direction
    slope, size = terms.sum(axis=1), np.linalg.norm(terms, axis=1)
    noise = ROUNDING * (np.abs(target.potential(x.copy())) + np.abs(terms * x / direction).sum(axis=1))
    steps = np.geomspace(1e-3, 1e-7, 5)[:, None]
    found = np.array(
        [(target.potential(x + h * direction) - target.potential(x - h * direction)) / (2 * h) for h in steps]
    )
    tolerance = 1e-6 * (size + np.median(size)) + noise / steps
    return [_at_best_step("slope of ∇V against finite differences", slope, found, tolerance)]


def _at_best_step(what: str, declared: Array, found: Array, tolerance: Array) -> Evidence:
    """`found` and `tolerance` are (step, point)."""
    excess = np.nan_to_num(np.abs(found - declared) / tolerance, nan=np.inf)
    best = excess.argmin(axis=0), np.arange(len(declared))
    inside = np.isfinite(found[best])  # a step may leave the support
    what = f"{what}, worst of {inside.sum()} points"
    return agree(what, declared[inside], found[best][inside], tolerance[best][inside])


def check_hessian(subject: TargetUnderTest) -> list[Evidence] | None:
    """uᵀ∇²V w against central differences of uᵀ∇V along w, for random u and w. Asymmetry fails too."""
    target = subject.target
    if "hessian" not in target.offers or target.dim**2 > _HESSIAN_NUMBERS:
        return None
    if not subject.has_gradient:
        return []
    x = subject.probes[SPECIAL_PROBES:][: _HESSIAN_NUMBERS // target.dim**2]
    u, w = subject.scale * subject.rng("hessian").standard_normal((2, *x.shape))
    hessian = target.hessian(x.copy())
    terms = u[:, :, None] * hessian * w[:, None]
    declared, size = terms.sum(axis=(1, 2)), np.linalg.norm(terms, axis=(1, 2))
    largest = np.abs(target.gradient(x.copy())) + np.einsum("nij,nj->ni", np.abs(hessian), np.abs(x))
    steps = np.geomspace(1e-3, 1e-7, 5)[:, None]
    changes = np.array([target.gradient(x + h * w) - target.gradient(x - h * w) for h in steps])
    found = (changes * u).sum(axis=2) / (2 * steps)
    tolerance = 1e-6 * (size + np.median(size)) + ROUNDING * (largest * np.abs(u)).sum(axis=1) / steps
    return [_at_best_step("∇²V against finite differences of ∇V", declared, found, tolerance)]
