"""Estimators that measure their own bias on exact draws of the same size, and take it off."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.metric import Estimate, Metric, Sample
from samplerbench.core.registry import is_built_in
from samplerbench.core.target import Target
from samplerbench.metrics.estimation.floor_cache import ExactSamples, stored
from samplerbench.metrics.estimation.floors import kept_for, spreads
from samplerbench.metrics.estimation.reference import exact_samples, has_draws

Z95 = 1.96
_Z_CHOSEN = 2.3  # the largest of several readings tends to be high
_Z_FOUND = 3.0  # and so, more, does the best of a search


class RawStatistic(NamedTuple):
    """A raw statistic, on a scale on which sampling noise adds to it: for a distance, its square."""

    raw: float
    error: Callable[[], float]  # its standard error, which is worked out only for the reading that is used
    # The noise may add to the root rather than to the square, as in an L¹ norm. `low` allows for that.
    rough: bool = False
    alignment: float = 0.0  # how far it does so as a rule, from 0 to 1
    # A quantity whose change from its value on exact draws is about the size of the bias that is left.
    bias_proxy: float = 0.0
    diagnostics: tuple[float, ...] = ()  # what `Calibrated.correction` reads, from the first reading


class Correction(NamedTuple):
    """For a bias that differs from that on exact draws. All are on the scale of the readings."""

    shift: float = 0.0
    below: float = 0.0  # how much further the interval must reach, from the shifted value
    above: float = 0.0
    note: str = ""


def _without_noise(raw: Array, bias: Array, alignment: Array) -> Array:
    """The s² for which raw = s² + 2·alignment·s·√bias + bias. Below the bias, the shortfall."""
    excess, overlap = raw - bias, alignment * np.sqrt(np.abs(bias))
    root = np.sqrt(excess.clip(0) + overlap**2) - overlap
    return np.where((excess > 0) & (overlap > 0), root**2, excess)


@dataclass(frozen=True)
class NullDistribution:
    """The readings of exact samples."""

    raw: Array  # (sample, reading)
    alignments: Array  # (reading,)
    bias_proxies: Array  # (reading,), averaged over the samples
    diagnostics: Array  # (sample, diagnostic)

    @cached_property
    def spreads(self) -> Array:
        return spreads(self.raw)

    def best(self, raw: Array, caution: float) -> tuple[int, float]:
        """Which of these readings is most surely large, and its value without the bias."""
        values = _without_noise(raw, self.raw.mean(axis=0), self.alignments)
        chosen = int(np.argmax(values - caution * self.spreads))
        return chosen, float(values[chosen])


class Calibrated(Metric):
    """A subclass gives readings that are each at most the true distance, but for noise.

    Each is reduced by its mean on exact draws, and the one that is most surely large is the estimate.
    """

    needs = frozenset({"draws"})
    caution: ClassVar[float] = 1.0  # standard deviations by which a noisy reading must lead to be chosen
    reads_density: ClassVar[bool] = True  # False if it needs only draws from the target

    def readings(self, points: Array, target: Target, seed: int) -> dict[str, RawStatistic]:
        """The same names in the same order for all samples of one size.

        Whatever they ask of the target must enter the key in `floor_cache`.
        """
        raise NotImplementedError

    def findings(self, points: Array, target: Target, seed: int) -> dict[str, RawStatistic]:
        """Further lower bounds, from searches that find nothing in exact draws and so have no bias to lose.

        One of them is the estimate where it is surely larger than the readings allow.
        """
        return {}

    def distance(self, statistic: float) -> float:
        """From the scale of the readings to that of the metric."""
        return math.sqrt(max(statistic, 0))

    def describe(self, target: Target, chosen: str) -> tuple[str, str]:
        """The method, which never depends on the sample, and the note."""
        raise NotImplementedError

    def can_miss(self, target: Target) -> bool:
        """Whether it is only a lower bound, as for KL and TV: no sample shows detail between its points."""
        return True

    def correction(self, diagnostics: Array, exact: Array, target: Target, independent: bool) -> Correction:
        """From a sample's diagnostics and those of exact samples."""
        return Correction()

    def most_points(self, dim: int) -> int:
        return min(2**18, max(2**9, 2**20 // dim))

    def noise(self, target: Target, size: int, seed: int) -> NullDistribution:
        def measure() -> list[Array]:
            cases = exact_samples(target, size, self.floor_samples, seed)
            table, diagnostics = [], []
            for points, own in cases:
                readings = list(self.readings(points, own, seed).values())
                table.append([(each.raw, each.alignment, each.bias_proxy) for each in readings])
                diagnostics.append(readings[0].diagnostics)
            raw, alignments, bias_proxies = np.moveaxis(np.array(table), 2, 0)
            if not np.isfinite(raw).all():
                raise Unsupported(
                    f"{self.spec} is not finite on the target's own draws: they repeat, lie in a subspace or "
                    "have an infinite potential. Leave out columns that others determine, or use w2."
                )
            return [raw.copy(), alignments[0], bias_proxies.mean(axis=0), np.array(diagnostics)]

        def find() -> NullDistribution:
            if not is_built_in(self):  # whose code no key covers
                return NullDistribution(*measure())
            samples = ExactSamples(size, self.floor_samples, seed, self.reads_density)
            return NullDistribution(*stored(self.spec, target, samples, measure))

        return kept_for(target, (type(self), self.spec, size, seed), find)

    def on_exact_draws(self, target: Target, size: int, seed: int) -> Array:
        """The estimate for each exact sample, calibrated on the others."""
        noise, values = self.noise(target, size, seed), []
        for k, raw in enumerate(noise.raw):
            others = replace(noise, raw=np.delete(noise.raw, k, axis=0))
            shift = self.correction(
                noise.diagnostics[k], np.delete(noise.diagnostics, k, axis=0), target, True
            ).shift
            values.append(self.distance(others.best(raw, self.caution)[1] + shift))
        return np.array(values)

    def floor_values(self, sample: Sample, target: Target, size: int, seed: int) -> Array | None:
        if not has_draws(target):
            return None
        key = ("floor", type(self), self.spec, size, seed)
        return kept_for(target, key, lambda: self.on_exact_draws(target, size, seed))

    def _read(
        self, sample: Sample, target: Target, seed: int
    ) -> tuple[NullDistribution, dict[str, RawStatistic], int, float, Correction]:
        """Also which reading is chosen, and its value with the correction made."""
        noise = self.noise(target, len(sample.points), seed)
        readings = self.readings(sample.points, target, seed)
        chosen, centre = noise.best(np.array([each.raw for each in readings.values()]), self.caution)
        diagnostics = np.array(next(iter(readings.values())).diagnostics)
        correction = self.correction(diagnostics, noise.diagnostics, target, sample.independent)
        return noise, readings, chosen, centre + correction.shift, correction

    def _finding(
        self, sample: Sample, target: Target, seed: int, above: float
    ) -> tuple[str, RawStatistic] | None:
        """The surest finding, if it is above this value beyond its own error."""
        found = self.findings(sample.points, target, seed) if above < math.inf else {}
        lows = {name: each.raw - _Z_FOUND * each.error() for name, each in found.items() if each.raw > above}
        name = max(lows, key=lows.__getitem__, default=None)
        return (name, found[name]) if name is not None and lows[name] > above else None

    def estimate_value(self, sample: Sample, target: Target, seed: int) -> float:
        noise, _, chosen, centre, _ = self._read(sample, target, seed)
        finding = self._finding(sample, target, seed, max(centre, 0) + noise.spreads[chosen])
        return self.distance(centre if finding is None else finding[1].raw)

    def estimate(self, sample: Sample, target: Target, seed: int) -> Estimate:
        noise, readings, chosen, centre, correction = self._read(sample, target, seed)
        name, reading = list(readings.items())[chosen]
        error = math.hypot(reading.error(), (reading.bias_proxy - noise.bias_proxies[chosen]) / Z95)
        own, typical = noise.spreads[chosen], float(np.median(noise.spreads))
        z_low = Z95 if len(readings) == 1 else _Z_CHOSEN
        low = centre - z_low * math.hypot(error, own)
        if reading.rough and low > 0:
            root, noise_root = math.sqrt(reading.raw), math.sqrt(noise.raw[:, chosen].mean())
            low = min(low, max(root - noise_root - Z95 * error / (2 * root), 0) ** 2)
        # A quiet reading is chosen when none sees a fault, but the noisier ones could have missed one.
        high = max(centre, 0) + Z95 * math.hypot(error, max(own, typical))
        ends = (centre, low - correction.below, high + correction.above)
        if finding := self._finding(sample, target, seed, max(centre, 0) + own):
            name, reading = finding
            margin = _Z_FOUND * math.hypot(reading.error(), own)
            ends = (reading.raw, reading.raw - margin, max(reading.raw + margin, ends[2]))
            value, low, high = (self.distance(each) for each in ends)
            return Estimate(
                value, low, high, self.describe(target, name)[0], f"lower bound, from {name}", True
            )
        value, low, high = (self.distance(each) for each in ends)
        method, note = self.describe(target, name)
        note = "; ".join(filter(None, [note, correction.note]))
        return Estimate(value, low, high, method, note, self.can_miss(target))
