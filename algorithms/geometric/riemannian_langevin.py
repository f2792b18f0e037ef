from typing import ClassVar, Self

import numpy as np

from samplerbench.algorithms.geometric.symmetric import Spectrum
from samplerbench.algorithms.stepped import Stepped
from samplerbench.core.algorithm import ConformanceCase
from samplerbench.core.arrays import Array
from samplerbench.core.component import Positive
from samplerbench.core.errors import Unsupported
from samplerbench.core.noise import Noise
from samplerbench.core.state import State
from samplerbench.core.target import Target
from samplerbench.core.target_view import TargetView

_NUDGE = 1e-5  # in local standard deviations


class RiemannianLangevin(Stepped):
    """Langevin dynamics with a preconditioner D(x) that follows the Hessian.

    x′ = x − hD∇V + h∇·D + √(2hD)ξ, where D = ((∇²V)² + `softness`²)^(−½), which is positive definite
    whatever the Hessian. ∇·D is estimated from a second Hessian, so a step costs 2·dim + 1 evaluations.
    Where V is steep but hardly curved, hD∇V would overshoot, so it is cut to √dim local standard deviations.

    `divergence=false` leaves ∇·D out, as (4.1) of García Trillos, Hosseini and Sanz-Alonso (2023) does.
    That samples another law: in one dimension, π/D.
    """

    name = "riemannian-langevin"
    kind = "independent"
    promise = "bias-vanishes"
    needs = frozenset({"gradient", "hessian"})
    source = "Xifara, Sherlock, Livingstone, Byrne and Girolami (2014)"
    conformance: ClassVar = ConformanceCase(targets=("log-cosh:condition=4",), chains=1024)

    step: Positive = 0.05
    softness: Positive | None = None
    divergence: bool = True

    def with_defaults(self, target: Target) -> Self:
        if any(
            part.structure.kinks
            for part in (target, *(factor.target for factor in target.structure.factors or ()))
        ):
            raise Unsupported(
                f"{self.name} needs a continuous Hessian for ∇·D, and that of {target.spec} jumps."
            )
        if self.softness is not None:
            return self
        if target.m and target.R == 0:
            return self.replace(softness=target.m)
        if target.curvature is None:
            raise Unsupported(
                f"{self.name} has no default softness on {target.spec}, whose curvature is not known. "
                f"Write {self.name}:softness=VALUE, or give the target its L."
            )
        # Where the Hessian passes through zero, the step is then still one at which ULA is stable.
        return self.replace(softness=float(f"{target.curvature / 4:.3g}"))

    def arrays_per_chain(self, target: Target) -> float:
        return 12 + 4 * target.dim

    def _root(self, target: TargetView, x: Array) -> Spectrum:
        """D^½."""
        values, vectors = Spectrum.of(target.hessian(x))
        return Spectrum(1 / np.sqrt(np.sqrt(values**2 + (self.softness or 0.0) ** 2)), vectors)

    def update(self, state: State, target: TargetView, noise: Noise, index: int) -> None:
        x, h, root = state.x, self.h, self._root(target, state.x)
        divergence: Array | float = 0.0
        if self.divergence:
            # For random signs s, the change of D along D^½s, applied to D^(−½)s, has mean ∇·D.
            signs = np.copysign(1.0, noise.normal(x.shape))
            nudged, probe = self._root(target, x + _NUDGE * root.times(signs)), root.times(signs, -1)
            divergence = (nudged.times(probe, 2) - root.times(probe, 2)) / _NUDGE
        drift = h * root.times(target.gradient(x))  # in local standard deviations
        drift /= np.sqrt(np.maximum(1.0, np.mean(drift**2, axis=1, keepdims=True)))
        state.x = x + h * divergence + root.times(np.sqrt(2 * h) * noise.normal(x.shape) - drift)
