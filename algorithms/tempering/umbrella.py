from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.special import logsumexp, softmax

from samplerbench.algorithms.particles.whitening import Whitening
from samplerbench.algorithms.tempering.tilted import TiltedMala
from samplerbench.core.algorithm import ConformanceCase
from samplerbench.core.arrays import Array
from samplerbench.core.errors import Error
from samplerbench.core.noise import Noise
from samplerbench.core.state import State
from samplerbench.core.target import Target
from samplerbench.core.target_view import TargetView


def _stationary(transitions: Array) -> Array:
    """By Grassmann–Taksar–Heyman elimination, which never subtracts and so keeps tiny masses exact."""
    p = transitions + 1e-30  # windows that do not overlap yet get equal masses
    for k in range(len(p) - 1, 0, -1):
        p[:k, k] /= p[k, :k].sum()
        p[:k, :k] += np.outer(p[:k, k], p[k, :k])
    masses = np.ones(len(p))
    for k in range(1, len(p)):
        masses[k] = masses[:k] @ p[:k, k]
        masses[: k + 1] /= masses[: k + 1].sum()
    return masses


class Umbrella(TiltedMala):
    """Umbrella sampling along the target's bias coordinate s, reweighted by the eigenvector method.

    Particle i takes MALA steps on V + ½k(s − cᵢ)², where the `windows` centres span the coordinate's range
    and the spring is half a spacing wide. The end windows are open outwards. With ψⱼ the j-th bias factor,
    the windows' masses z solve z = zF for Fᵢⱼ = Eᵢ[ψⱼ/Σψ], averaged over the later steps, and a particle's
    weight is 1/Σⱼ nⱼψⱼ/zⱼ. One evaluation a step.
    """

    name = "umbrella"
    promise = "improves-with-particles"
    needs = frozenset({"gradient", "bias coordinate"})
    source = "Torrie and Valleau (1977); Thiede, Van Koten, Weare and Dinner (2016)"
    conformance = ConformanceCase(targets=("two-gaussians:separation=4",), approach=100)

    windows: Annotated[int, Field(ge=2, le=256)] | None = None  # by default 16, or one for two particles

    def init(self, state: State, target: TargetView) -> None:
        windows = self.windows or min(16, max(2, len(state.x) // 2))
        if len(state.x) < windows:
            raise Error(f"{self.name} needs a particle in each of its {windows} windows. Use more chains.")
        state.memory["overlaps"] = np.zeros((windows, windows))
        self.place(state, target, state.x)

    def update(self, state: State, target: TargetView, noise: Noise, index: int) -> None:
        direction, low, high = target.bias_coordinate
        overlaps = state.memory["overlaps"]
        centres, spacing = np.linspace(low, high, len(overlaps), retstep=True)
        spring, own = float(4 / spacing**2), np.arange(len(state.x)) % len(centres)

        def stretch(x: Array) -> Array:
            """(particle, window)."""
            offsets: Array = (x @ direction)[:, None] - centres
            offsets[:, 0], offsets[:, -1] = offsets[:, 0].clip(min=0), offsets[:, -1].clip(max=0)
            return offsets

        def tilt(x: Array, potential: Array, gradient: Array) -> tuple[Array, Array]:
            offset = stretch(x)[np.arange(len(x)), own]
            return potential + spring * offset**2 / 2, gradient + spring * np.outer(offset, direction)

        self.move(
            state, target, noise, tilt, Whitening(np.full(target.dim, self.curvature(target.dim) + spring))
        )

        log_bias, counts = -spring * stretch(state.x) ** 2 / 2, np.bincount(own)
        latest = np.eye(len(centres))[own].T @ softmax(log_bias, axis=1) / counts[:, None]
        overlaps += (latest - overlaps) * 6 / (index + 6)  # step k counts as k⁵, so the start is forgotten
        state.log_weights = -logsumexp(log_bias + np.log(counts / _stationary(overlaps)), axis=1)

    def arrays_per_chain(self, target: Target) -> float:
        return super().arrays_per_chain(target) + 5 * (self.windows or 16) / target.dim
