"""The exact law and the spectral gap of dx = −∇V dt + √2 dB."""

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.registry import resolve
from samplerbench.core.target import NormalLaw, Target
from samplerbench.engine.driver import TargetSpec
from samplerbench.laws.cascade import Cascade
from samplerbench.laws.diffusion.gaussian import OrnsteinUhlenbeck
from samplerbench.laws.diffusion.line import LineDiffusion
from samplerbench.laws.diffusion.plane import PlaneDiffusion
from samplerbench.laws.interface import DEFAULT_START, DiffusionLaw, Evolution, checked_start
from samplerbench.laws.product import ProductLaw, groups_of
from samplerbench.laws.tails import GapEstimate, tail_slope


def _evolution(target: Target, mean: Array, variance: Array) -> Evolution:
    if target.structure.gaussian_form is not None:
        return OrnsteinUhlenbeck(target.structure.gaussian_form, mean, variance)
    if target.dim == 1:
        return LineDiffusion(target, NormalLaw(float(mean[0]), float(variance[0])))
    if target.structure.factors is not None or target.structure.product is True:
        groups = groups_of(target, mean, variance)
        factors = [LineDiffusion(group.target, group.start) for group in groups]
        return ProductLaw(factors, [len(group.coordinates) for group in groups])
    if target.dim == 2:
        return PlaneDiffusion(target, mean, variance)
    raise Unsupported("above two dimensions the target must be Gaussian or a product")


def diffusion_law(target: TargetSpec, start: NormalLaw = DEFAULT_START) -> DiffusionLaw:
    """The exact law of the Langevin diffusion dx = −∇V dt + √2 dB.

    Parameters
    ----------
    target
        A Gaussian, a product, or a target in one or two dimensions.
    start
        The normal law at time 0.

    Returns
    -------
    DiffusionLaw
        The law at any time.

    Examples
    --------
    >>> law = sb.diffusion_law("gaussian", sb.NormalLaw(mean=3, variance=1))
    >>> print(round(law.distance("w2", time=1.0).value, 4))  # 3/e
    1.1036
    """
    resolved = resolve(Target, target)
    moments = checked_start(start, resolved.dim)
    with np.errstate(all="ignore"):
        cascade = Cascade(f"The diffusion on {resolved.spec}", [lambda: _evolution(resolved, *moments)])
    return DiffusionLaw(cascade, resolved)


def gap_with_error(target: Target) -> GapEstimate:
    # Tails heavier than exponential need no grid, and often have none.
    return GapEstimate(0.0, 0.0) if tail_slope(target) == 0 else diffusion_law(target).gap_with_error


def spectral_gap(target: TargetSpec) -> float:
    """The spectral gap of the Langevin diffusion, which is the target's best Poincaré constant.

    Parameters
    ----------
    target
        A Gaussian, a product, or a target in one or two dimensions.

    Returns
    -------
    float
        The gap on the whole space. It is 0 under tails that are heavier than exponential.

    Examples
    --------
    >>> print(round(sb.spectral_gap("gaussian:precision=4"), 4))
    4.0
    """
    return gap_with_error(resolve(Target, target)).value
