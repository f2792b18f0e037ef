import math

import numpy as np
from scipy.linalg import solve_triangular

from samplerbench.algorithms.particles.base import finite
from samplerbench.algorithms.particles.moments import CovarianceAlgorithm, whitened
from samplerbench.core.algorithm import ConformanceCase
from samplerbench.core.arrays import Array
from samplerbench.core.noise import Noise
from samplerbench.core.state import State
from samplerbench.core.target_view import TargetView

_STABLE = 0.25  # the largest product of step and stiffness


class EnsembleLangevin(CovarianceAlgorithm):
    """Langevin dynamics preconditioned by the covariance C of its J particles, and so affine invariant.

    x′ = x − hC∇V(x) + h(d + 1)/J·(x − x̄) + √(2hC)ξ. Without the third term, which `corrected=false` leaves
    out, the variance is 1 − (d + 1)/J of the truth. Two safeguards, both affine invariant, shorten the step
    while the cloud is far from the target. One evaluation and O(d²) arithmetic a particle and step.
    """

    name = "ensemble-langevin"
    source = "Garbuno-Inigo, Hoffmann, Li and Stuart (2020); Garbuno-Inigo, Nüsken and Reich (2020)"
    unit_free_step = 0.05  # inflates a Gaussian's variance by 2.6%
    conformance = ConformanceCase(approach=120)

    corrected: bool = True

    def move(self, state: State, target: TargetView, noise: Noise) -> Array:
        count, dim = state.x.shape
        # All is in the coordinates z, in which C = I.
        _, root, z = whitened(state.x)
        gradient = target.gradient(state.x)
        common = gradient.mean(axis=0)
        relative = (gradient - common) @ root.T

        h = min(self.h, _STABLE / _stiffness(z, relative))
        drift = _trusted(-h * root @ common, root, state) - h * relative
        if self.corrected:
            drift += h * (dim + 1) / count * z
        moved: Array = state.x + (drift + math.sqrt(2 * h) * noise.normal(z.shape)) @ root
        return moved


def _stiffness(z: Array, gradient: Array) -> float:
    """The largest curvature across the cloud, as the secant ⟨Δg, Δg⟩/⟨Δg, Δz⟩ along each axis of Δg.

    It is exact for a quadratic that is stiffer than the cloud. At equilibrium it is the mean Hessian's, so
    it also sees modes that are each narrower than the cloud.
    """
    squares, axes = np.linalg.eigh(finite(gradient.T @ gradient / len(z)))
    slopes = (axes * (z.T @ gradient / len(z) @ axes)).sum(axis=0)
    return float((squares / np.maximum(np.abs(slopes), 1.0)).max(initial=1e-300))


def _trusted(shift: Array, root: Array, state: State) -> Array:
    """The move of the mean, shortened if it leaps beyond the cloud, where the stiffness is unknown.

    A leap may be a quarter longer than the last while they agree in direction, and half as long if not.
    """
    length, limit = float(np.linalg.norm(shift)), math.sqrt(len(shift))
    if length > limit and "shift" in state.memory:
        last = solve_triangular(root, state.memory["shift"], trans="T", check_finite=False)
        limit = max(limit, float(np.linalg.norm(last)) * (1.25 if last @ shift > 0 else 0.5))
    if length > limit:
        shift = shift * (limit / length)
    state.memory["shift"] = shift @ root
    return shift
