"""Where the bias of a sample's entropy differs from that of exact draws, and by how much.

Each diagnostic is a statistic of the sample, which is judged against its values on the exact samples.
"""

import math

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.target import Target
from samplerbench.metrics.divergences.entropy import COARSER
from samplerbench.metrics.estimation.calibrated import Correction
from samplerbench.metrics.estimation.floors import spreads
from samplerbench.metrics.estimation.reference import has_draws
from samplerbench.metrics.two_sample.point_sets import PointColumns, comparison_set

_MOST_DIMENSIONS_SEEN = 12  # with more, neighbours are too far apart to show an edge or a curve
_BEYOND_NOISE = 3.0  # standard deviations
# The bias over its extrapolation: nearly 1 at an edge, less on a smooth curve, and more on a thin one.
_MOST_OVER_EXTRAPOLATED = 1.7
_MISSED_BY_MAP = 0.25  # of its gain, at most: it has few knots, and its directions are noisy


def for_shape(diagnostics: Array, exact: Array, dim: int, curved: bool) -> Correction:
    """Neighbours blur edges and curves, and so overstate the entropy.

    At an edge that bias grows as their distance does, so two distances extrapolate to none.
    The diagnostics are the `far_loss` and the `map_gain` of a `LogDensity`.
    """
    if not 1 < dim <= _MOST_DIMENSIONS_SEEN:
        return Correction()
    far_loss, map_gain = diagnostics - exact.mean(axis=0)
    factor = 1 / (COARSER ** (1 / dim) - 1)
    bias, error = max(factor * far_loss, 0.0), factor * spreads(exact)[0]
    noise = _BEYOND_NOISE * error
    # Fading in keeps the value continuous. Where the target has a bias of its own, as from modes that far
    # neighbours bridge, the difference of two extrapolations is too rough to move the value.
    shift = bias - noise**2 / bias if bias > noise and not curved else 0.0
    signal = bias**3 / (bias**2 + error**2) if bias else 0.0
    most = _MOST_OVER_EXTRAPOLATED * signal + _MISSED_BY_MAP * max(map_gain, 0)
    if dim == 2:  # no map smooths an edge there, and a faint one hides in the noise
        most += error
    note = "sharp edges or curves in the draws can make it too low, which the interval includes"
    if shift:
        note = f"{shift:.2g} was added for sharp edges or curves in the draws"
    return Correction(shift, shift, most - shift, note if most > noise + error else "")


def moment_costs(points: Array, target: Target, seed: int) -> tuple[float, float, float]:
    """The KL between normal fits to the points and the target: from means, variances and correlations."""
    if not has_draws(target):
        return math.nan, math.nan, math.nan
    comparison = comparison_set(target, len(points), seed)
    sample = PointColumns(comparison.rescaled(points))
    with np.errstate(all="ignore"):
        if sample.has_covariance:
            mean = comparison.whitening @ sample.mean
            covariance = comparison.whitening @ sample.covariance @ comparison.whitening.T
            variances = covariance.diagonal()
            correlations = np.log(variances).sum() - np.linalg.slogdet(covariance)[1]
        else:
            mean, variances = (
                sample.mean / comparison.deviations,
                (sample.deviations / comparison.deviations) ** 2,
            )
            correlations = 0.0
        return float(mean @ mean) / 2, float(np.sum(variances - 1 - np.log(variances))) / 2, correlations / 2


def for_moments(costs: Array, exact: Array, independent: bool) -> Correction:
    """The chance errors in the moments of exact draws cost about dim²/4n, and that is taken off as bias.

    Draws whose moments were matched never paid it. What they fall short by is given back, and what a true
    fault may hide of the rest widens the interval.
    """
    usual = exact.mean(axis=0)
    matched = usual - costs > _BEYOND_NOISE * spreads(exact)
    shift = float(np.sum(usual - costs, where=matched))
    if independent and not matched.any():
        return Correction()
    note = f"{shift:.2g} was added since the moments are more regular than those of independent draws"
    return Correction(shift, 0.0, float(usual.sum()) - shift, note if shift else "")
