from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from scipy.special import logsumexp, softmax

from samplerbench.algorithms.particles.whitening import Whitening
from samplerbench.algorithms.tempering.tilted import InitialGaussian, TiltedMala, log_mean_weight
from samplerbench.core.algorithm import ConformanceCase
from samplerbench.core.arrays import Array, Indices
from samplerbench.core.component import SQUARABLE, Count, Positive, Probability
from samplerbench.core.errors import Error
from samplerbench.core.noise import Noise
from samplerbench.core.resampling import systematic_resample
from samplerbench.core.state import State
from samplerbench.core.target_view import TargetView

_ACCEPTANCE = 0.6  # that the step is steered towards while annealing
_MOST_ERRORS = 5.0  # standard errors by which the particles may miss an identity of π


@dataclass
class _Path:
    initial: InitialGaussian
    ancestors: Indices  # of each particle, among the first draws
    whitening: Whitening  # of the moves
    next_whitening: Whitening | None = None  # as the particles showed it when λ last rose
    share: float = 0.0  # λ
    log_z: float = 0.0  # of the law at λ
    fills_target: bool = True  # judged for the last time when λ reaches 1
    caution: float = 1.0  # divides the step, for walls that are steeper than the curvature says


def _longest_stride(gain: Array, most: float, kept: float) -> float:
    """The largest rise of λ whose weights keep this share of the effective size."""
    inside = gain[gain > -np.inf] - gain.max()

    def keeps(stride: float) -> bool:
        weights = np.exp(stride * inside)
        return bool(weights.mean() ** 2 >= kept * (weights**2).mean())

    if keeps(most):
        return most
    low, high = 1e-300, most
    for _ in range(16):  # in the logarithm, which leaves it within 1%
        middle = np.sqrt(low) * np.sqrt(high)
        low, high = (middle, high) if keeps(middle) else (low, middle)
    return low


def _fills_target(x: Array, gradient: Array, log_weights: Array) -> bool:
    """Whether E ∂ᵢV = 0 and E (xᵢ − E xᵢ)∂ᵢV = 1, which fail where the particles end short of a tail of π."""
    inside = log_weights > -np.inf
    x, gradient, weights = x[inside], gradient[inside], softmax(log_weights[inside])
    terms = np.hstack([gradient, (x - weights @ x) * gradient - 1])
    means = weights @ terms
    return bool((means**2 <= _MOST_ERRORS**2 * (weights**2 @ (terms - means) ** 2)).all())


class AnnealedSmc(TiltedMala):
    """Sequential Monte Carlo along q^(1−λ)·π^λ, with an estimate of log Z.

    q is a Gaussian about the start, `breadth` times as wide as a mode, and the first step draws the particles
    from it. Every `moves` steps λ rises as far as keeps the share `ess` of the effective size, and they are
    resampled. Each step is one MALA move, for one evaluation. `step` is that of the stiffest direction, and
    the particles' gradients lengthen it in the others. Until λ is 1 the particles carry weights towards π.
    log Z is given only where its standard error is at most about 0.25, and the particles reach π's tails.
    """

    name = "annealed-smc"
    promise = "improves-with-particles"
    source = "Del Moral, Doucet and Jasra (2006)"
    tune: ClassVar = {"breadth": (1.0, 100.0)}
    conformance = ConformanceCase(approach=100)

    breadth: Annotated[Positive, SQUARABLE] = 20.0
    moves: Count = 4
    ess: Probability = 0.8

    def init(self, state: State, target: TargetView) -> None:
        # The target's own where it has one: a cautious step must not narrow the search for modes.
        curvature = target.curvature or self.curvature(target.dim)
        state.memory["path"] = _Path(
            InitialGaussian.around(state.x, curvature, self.breadth),
            np.arange(len(state.x)),
            Whitening(np.ones(target.dim)),
        )

    def update(self, state: State, target: TargetView, noise: Noise, index: int) -> None:
        path: _Path = state.memory["path"]
        if not state.cache:
            self.place(state, target, path.initial.centre + path.initial.width * noise.normal(state.x.shape))
        else:
            if path.share < 1 and (index - 1) % self.moves == 0:
                self._anneal(state, path, noise)
            curvature = path.share * self.curvature(target.dim) + (1 - path.share) / path.initial.width**2
            caution = path.caution if path.share < 1 else 1.0
            seen, axes = path.whitening
            whitening = Whitening(seen * (curvature * caution / seen.max()), axes)
            accepted = self.move(state, target, noise, path.initial.blend(path.share), whitening)
            path.caution = float(np.clip(caution * np.exp(4 * (_ACCEPTANCE - accepted)), 0.1, 1e12))
        left = 1 - path.share
        state.log_weights = left * self._gain(state, path) if left else np.zeros(len(state.x))
        state.log_z = log_mean_weight(state.log_weights, path.log_z, path.ancestors)
        if left and state.log_z is not None:
            path.fills_target = _fills_target(state.x, state.cache["gradient"], state.log_weights)
        if not path.fills_target:
            state.log_z = None

    def _gain(self, state: State, path: _Path) -> Array:
        """log(e^(−V)/q) at each particle; −∞ outside the support."""
        gain = path.initial.potential(state.x) - state.cache["potential"]
        if not np.isfinite(gain).any():
            raise Error(
                f"{self.name}: no particle fell inside the target's support. Lower breadth, or use more."
            )
        return np.where(np.isfinite(gain), gain, -np.inf)

    def _anneal(self, state: State, path: _Path, noise: Noise) -> None:
        gain = self._gain(state, path)
        stride = _longest_stride(gain, 1 - path.share, self.ess)
        path.share = 1.0 if stride == 1 - path.share else path.share + stride
        if path.share == 1:
            path.fills_target = _fills_target(state.x, state.cache["gradient"], stride * gain)
        path.log_z += float(logsumexp(stride * gain) - np.log(len(gain)))
        # In the order of the first coordinate, resampling moves almost no mass between modes that it parts.
        order = np.argsort(state.x[:, 0])
        parents = order[
            systematic_resample(softmax(stride * gain[order]), len(order), float(noise.uniform()))
        ]
        state.x, state.cache = state.x[parents], {key: value[parents] for key, value in state.cache.items()}
        path.ancestors = path.ancestors[parents]
        _, slopes = path.initial.blend(path.share)(state.x, state.cache["potential"], state.cache["gradient"])
        # Moves that are fitted to the very points that they move would bias log Z downwards.
        path.whitening = path.next_whitening or path.whitening
        path.next_whitening = Whitening.from_gradients(slopes)
