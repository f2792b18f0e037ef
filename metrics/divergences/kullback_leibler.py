"""KL(q ‖ π) of the draws' law q from the target."""

import math
from dataclasses import replace

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.metric import Estimate, Sample
from samplerbench.core.target import Target
from samplerbench.metrics.divergences.entropy import log_density
from samplerbench.metrics.divergences.entropy_bias import (
    for_moments,
    for_shape,
    moment_costs,
)
from samplerbench.metrics.estimation.calibrated import (
    Z95,
    Calibrated,
    Correction,
    NullDistribution,
    RawStatistic,
)
from samplerbench.metrics.estimation.floors import kept_for, spread
from samplerbench.metrics.estimation.reference import exact_samples, has_draws, standard_normal
from samplerbench.metrics.two_sample.search import search
from samplerbench.metrics.two_sample.witnesses import Witness, witnesses

_NORMAL_SAMPLES = 4
_SLIGHT_BIAS = 0.05  # up to this, a wider interval allows for the target's curves


def _may_be_curved(target: Target) -> bool:
    return target.dim > 1 and target.structure.gaussian_form is None and target.structure.factors is None


def _binned(witness: Witness) -> RawStatistic:
    """The divergence between the two histograms of the witness."""
    n, m = len(witness.sample), len(witness.comparison)
    levels = np.linspace(0, 1, max(3, round(n ** (1 / 3))) + 1)[1:-1]
    sides = [np.sort(side) for side in witness[:2]]
    edges = np.unique([side[(levels * (len(side) - 1)).astype(int)] for side in sides])
    ours, theirs = (np.diff(side.searchsorted(edges, "right"), prepend=0, append=len(side)) for side in sides)
    seen = ours > 0
    shares, ratios = ours[seen] / n, ours[seen] / n / (np.maximum(theirs[seen], 0.5) / m)
    divergence = float(shares @ np.log(ratios))
    variance = shares @ (np.log(ratios) - divergence) ** 2 / n + max(float(shares @ ratios) - 1, 0) / m
    return RawStatistic(divergence, lambda: math.sqrt(variance))


def _variational(witness: Witness) -> RawStatistic:
    """KL is at least E_q f − log E_π exp(f), for any f (Donsker and Varadhan)."""
    ratios = np.exp(witness.comparison)
    variance = witness.sample.var() / len(witness.sample) + ratios.var() / len(ratios)
    # A ratio has the mean 1. Less than that means that the target's draws missed where it is large.
    mean = max(float(ratios.mean()), 1.0)
    return RawStatistic(float(witness.sample.mean()) - math.log(mean), lambda: math.sqrt(variance) / mean)


class _Divergence(Calibrated):
    def findings(self, points: Array, target: Target, seed: int) -> dict[str, RawStatistic]:
        found = search(points, target, seed).witnesses if has_draws(target) else {}
        return {name: _variational(witness) for name, witness in found.items()}

    def distance(self, statistic: float) -> float:
        return statistic


class KLClassifier(_Divergence):
    """A lower bound on KL from classifiers, which needs only draws from the target."""

    name = "kl-classifier"

    def readings(self, points: Array, target: Target, seed: int) -> dict[str, RawStatistic]:
        return {name: _binned(witness) for name, witness in witnesses(points, target, seed).items()}

    def describe(self, target: Target, chosen: str) -> tuple[str, str]:
        return "debiased classifiers", f"lower bound, from {chosen}"


class KLEntropy(_Divergence):
    """KL as the mean potential less a nearest-neighbour entropy. It needs exact draws or the normaliser."""

    name = "kl-entropy"
    needs = frozenset()

    def most_points(self, dim: int) -> int:
        return min(2**15, super().most_points(dim))

    def noise(self, target: Target, size: int, seed: int) -> NullDistribution:
        if "exact draws" in target.offers:
            return super().noise(target, size, seed)
        if target.truth.log_normaliser is None:
            raise Unsupported(
                f"The target {target.spec} has neither exact draws nor a normaliser, and {self.spec} needs "
                "one of them. Give it one, score against reference draws, or use the metric ksd."
            )
        noise = super().noise(standard_normal(target.dim), size, seed)
        return replace(noise, raw=noise.raw - target.truth.log_normaliser)

    def readings(self, points: Array, target: Target, seed: int) -> dict[str, RawStatistic]:
        # KL is the same on either scale, and a posterior is much nearer to normal on the free one.
        points, target = target.to_free(points), target.free
        with np.errstate(all="ignore"):
            potential = target.potential(points.copy())
        if not np.isfinite(potential).all():
            return {
                "infinite: some draws lie where the target has no mass": RawStatistic(math.inf, lambda: 0.0)
            }
        if (density := log_density(points)) is None:
            return {
                "infinite: the draws hold a point mass, or lie in a subspace": RawStatistic(
                    math.inf, lambda: 0.0
                )
            }
        # Each form of the log ratio is noisier than the true one, and the exact samples supply that noise.
        # In two dimensions the points are not mapped, so the normal model says nothing of their shape.
        forms = density[:2] if target.dim > 2 else [density.by_neighbours]
        error = min(spread(potential + each) for each in forms) / math.sqrt(len(points))
        # Curved dependence is left to the neighbours. On bananas and funnels they miss about this multiple
        # of what they see; past the cap they see too little to tell.
        left = float(np.mean(density.by_neighbours - density.by_normal_model))
        missed = min(target.dim**2 / 50, 3)
        raw = float(np.mean(potential + density.by_neighbours))
        diagnostics = (density.far_loss, density.map_gain, *moment_costs(points, target, seed))
        return {"": RawStatistic(raw, lambda: error, bias_proxy=missed * left, diagnostics=diagnostics)}

    def correction(self, diagnostics: Array, exact: Array, target: Target, independent: bool) -> Correction:
        if not len(diagnostics):  # the value is infinite
            return Correction()
        shape = for_shape(diagnostics[:2], exact[:, :2], target.dim, _may_be_curved(target))
        moments = for_moments(diagnostics[2:], exact[:, 2:], independent)
        return Correction(
            shape.shift + moments.shift,
            shape.below + moments.below,
            shape.above + moments.above,
            "; ".join(filter(None, [shape.note, moments.note])),
        )

    def bias_from_curves(self, target: Target, size: int, seed: int) -> float:
        """How far the entropy of the target's own draws is misjudged, beyond that of normal draws.

        Taking it off is right only for draws that curve just as the target does.
        """
        if not has_draws(target) or not _may_be_curved(target):
            return 0.0
        normal, noise = standard_normal(target.dim), self.noise(target, size, seed)

        def on_normal_draws() -> Array:
            cases = exact_samples(normal, size, _NORMAL_SAMPLES, seed)
            readings = [self.readings(points, normal, seed)[""] for points, _ in cases]
            return np.asarray(
                np.mean([(each.raw, each.bias_proxy, each.diagnostics[0]) for each in readings], axis=0)
            )

        raw, bias_proxy, far_loss = kept_for(normal, ("entropy", size, seed), on_normal_draws)
        if target.truth.log_normaliser is not None:
            bias = noise.raw.mean() + target.truth.log_normaliser - raw
        elif target.dim > 2:  # on valleys and funnels, the bias is up to about three times its proxy
            bias = 3 * (noise.bias_proxies[0] - bias_proxy)
        else:  # in a plane, it is about what further neighbours lose
            bias = noise.diagnostics[:, 0].mean() - far_loss
        return abs(float(bias)) if abs(bias) > Z95 * noise.spreads[0] else 0.0

    def estimate(self, sample: Sample, target: Target, seed: int) -> Estimate:
        found, size = super().estimate(sample, target, seed), len(sample.points)
        if math.isfinite(found.value) and (bias := self.bias_from_curves(target, size, seed)):
            note = (
                f"the target's curved dependence can bias it by about {bias:.2g}, which the interval includes"
            )
            return found._replace(low=found.low - bias, high=found.high + bias, note=f"{found.note}; {note}")
        if 2 * found.value - found.low < 0:  # the interval around the value lies wholly below 0
            note = "below 0 beyond noise: the draws are more regular than independent ones, so it is too low"
            return found._replace(note=f"{found.note}; {note}")
        return found

    def describe(self, target: Target, chosen: str) -> tuple[str, str]:
        caveats = ["lower bound, from the entropy"]
        if not has_draws(target):
            caveats.append("the bias was measured on normal draws, and there is no floor")
        return "debiased nearest-neighbour entropy", chosen or "; ".join(caveats)


class KL(_Divergence):
    """KL(q ‖ π), from the draws' entropy and the potential. It can miss fine detail, so it is a lower bound.

    Curves in the target bias the entropy. Its whole bias is then taken off, and classifiers see the rest.
    """

    name = "kl"
    needs = frozenset()

    def most_points(self, dim: int) -> int:
        return KLEntropy().most_points(dim)

    def _estimators(self, target: Target, size: int, seed: int) -> list[tuple[Calibrated, float]]:
        """Each with what must be taken off its value to leave a lower bound. The largest is the estimate."""
        if "reference draws" in target.offers:
            return [(KLClassifier(), 0.0)]
        bias = KLEntropy().bias_from_curves(target, size, seed)
        return [(KLEntropy(), bias), (KLClassifier(), 0.0)] if bias > _SLIGHT_BIAS else [(KLEntropy(), 0.0)]

    def on_exact_draws(self, target: Target, size: int, seed: int) -> Array:
        estimators = self._estimators(target, size, seed)
        values = [each.on_exact_draws(target, size, seed) - bias for each, bias in estimators]
        return np.asarray(np.max(values, axis=0))

    def estimate_value(self, sample: Sample, target: Target, seed: int) -> float:
        estimators = self._estimators(target, len(sample.points), seed)
        return max(each.estimate_value(sample, target, seed) - bias for each, bias in estimators)

    def estimate(self, sample: Sample, target: Target, seed: int) -> Estimate:
        estimates = []
        for estimator, bias in self._estimators(target, len(sample.points), seed):
            found = estimator.estimate(sample, target, seed)
            if bias and math.isfinite(found.value):  # its interval is wider by the bias at each end
                note = f"lower bound, less {bias:.2g} for the target's curved dependence"
                found = found._replace(value=found.value - bias, high=found.high - 2 * bias, note=note)
            estimates.append(found)
        best = max(estimates, key=lambda each: each.value)
        if "reference draws" in target.offers or not _may_be_curved(target):
            return best
        return best._replace(method="debiased entropy and classifiers")
