from typing import Self

import numpy as np

from samplerbench.algorithms.particles.base import Diverged, finite
from samplerbench.algorithms.particles.moments import CovarianceAlgorithm, whitened
from samplerbench.core.algorithm import ConformanceCase
from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.noise import Noise
from samplerbench.core.state import State
from samplerbench.core.target import Target
from samplerbench.core.target_view import TargetView


class BuresVi(CovarianceAlgorithm):
    """Gaussian variational inference by forward-backward steps in the Bures–Wasserstein geometry.

    The flow is μ′ = −E∇V, Σ′ = 2I − HΣ − ΣH with H = E∇²V. A step sets μ ← μ − hE∇V and
    Σ ← (I − hH)Σ(I − hH), then takes the entropy's implicit step, which leaves Σ ≥ hI. h is cut to 1/‖H‖.
    The particles are normal draws, scaled to have exactly the mean μ and covariance Σ. H comes from
    regressing their gradients on them. One evaluation and O(d²) arithmetic a particle and step.
    """

    name = "bures-vi"
    source = (
        "Lambert, Chewi, Bach, Bonnabel and Rigollet (2022); Diao, Balasubramanian, Chewi and Salim (2023)"
    )
    conformance = ConformanceCase(
        targets=("gaussian", "gaussian:dim=2,condition=4,rotated=true"), approach=60
    )

    def default_step(self, curvature: float, dim: int) -> float:
        return 0.5 / curvature

    def with_defaults(self, target: Target) -> Self:
        if "mirror map" in target.offers:
            raise Unsupported(f"{self.name} fits a Gaussian, which leaves the support of {target.spec}.")
        return super().with_defaults(target)

    def move(self, state: State, target: TargetView, noise: Noise) -> Array:
        mean, root, z = whitened(state.x)
        if not np.diag(root).all():  # the cloud is so far out that its spread is lost to rounding
            raise Diverged
        gradient = target.gradient(state.x)
        expected = gradient.mean(axis=0)
        slopes = np.linalg.solve(root, finite(z.T @ (gradient - expected) / len(z)))
        hessian = finite(slopes + slopes.T) / 2

        h = self.h / max(1.0, self.h * np.abs(np.linalg.eigvalsh(hessian)).max())
        _, deviations, axes = np.linalg.svd(finite(root - h * root @ hessian))
        deviations = (deviations + np.sqrt(deviations**2 + 4 * h)) / 2  # solves σ′ = σ + h/σ′
        moved: Array = mean - h * expected + whitened(noise.normal(z.shape)).z @ (deviations[:, None] * axes)
        return moved
