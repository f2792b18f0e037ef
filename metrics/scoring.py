"""How far draws are from a target: each metric's estimate, with its interval and its floor."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from samplerbench.core.arrays import Array, as_count
from samplerbench.core.errors import Error, Unsupported
from samplerbench.core.metric import Metric, Sample
from samplerbench.core.registry import built_in, resolve
from samplerbench.core.seeds import derive_seed
from samplerbench.core.specs import parse_spec
from samplerbench.core.target import Target
from samplerbench.formats.draws import Draws, order_for
from samplerbench.metrics.estimation.effective import Effective, effective_points
from samplerbench.metrics.estimation.floors import NO_FLOOR, Floor, kept_for
from samplerbench.metrics.estimation.reference import ReferenceTarget, exact_samples, has_draws
from samplerbench.metrics.estimation.samples import FEWEST_DRAWS
from samplerbench.metrics.estimation.samples import make_sample as make_sample

if TYPE_CHECKING:
    import pandas as pd

MetricSpec = str | Metric | type[Metric]

CANNOT_TELL = "cannot tell"


class Score(NamedTuple):
    metric: str
    value: float
    low: float  # with `high`, a 95% interval
    high: float
    floor: float  # the 95th percentile of `value` for exact draws of equal effective size; NaN if unknown
    method: str
    note: str


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


def _require(metric: Metric, target: Target) -> None:
    if "draws" in metric.needs and not has_draws(target):
        raise Unsupported(
            f"The target {target.spec} has no exact draws, which {metric.spec} needs. "
            "Score against reference draws, or use the metric ksd."
        )
    target.require(metric.needs - {"draws"}, metric.spec)


class Scorer:
    """Scores samples against one target. No result depends on what was scored before."""

    def __init__(self, target: Target, metrics: Sequence[Metric], seed: int):
        self.target, self.metrics, self.seed = target, tuple(metrics), seed
        self._on_exact_draws: dict[tuple[Metric, int], Array] = {}

    def score(self, sample: Sample) -> list[Score]:
        return [score for score, _ in self.score_with_floors(sample, self.metrics)]

    def score_one(self, metric: Metric, sample: Sample) -> Score:
        return self.score_with_floors(sample, [metric])[0][0]

    def value_and_floor(self, metric: Metric, sample: Sample) -> tuple[float, float]:
        """Those of `score_one`, without the cost of an interval."""
        with self._scoring(sample, [metric]) as effective:
            sample, target, size, _ = self._prepared(metric, sample, effective)
            return float(metric.estimate_value(sample, target, self.seed)), self._floor(
                metric, sample, target, size
            ).level

    def score_with_floors(self, sample: Sample, metrics: Sequence[Metric]) -> list[tuple[Score, Floor]]:
        with self._scoring(sample, metrics) as effective:
            return [self._score(metric, sample, effective) for metric in metrics]

    @contextmanager
    def _scoring(self, sample: Sample, metrics: Sequence[Metric]) -> Iterator[Effective]:
        if (dim := sample.draws.shape[2]) != self.target.dim:
            raise Error(
                f"The draws have dimension {dim}, but the target {self.target.spec} has dimension "
                f"{self.target.dim}. Give points as rows, and choose the columns that the target has."
            )
        for metric in metrics:
            _require(metric, self._target_for(metric))
        # The products are small, and one thread gives the same bits on any number of cores.
        with _thread_pools().limit(limits=1):
            yield effective_points(sample, derive_seed(self.seed, "effective"))

    def _target_for(self, metric: Metric) -> Target:
        """The target on the metric's scale, or its reference draws, whose own error then enters the floor."""
        target = self.target.free if metric.free_scale else self.target
        compares = metric.needs == {"draws"} or (metric.floor_samples and not metric.needs)
        if not compares or has_draws(target) or "reference draws" not in target.offers:
            return target
        seed = self.seed
        return kept_for(target, seed, lambda: _reference_target(target.reference_draws, None, seed))

    def _on_free_scale(self, draws: Array, metric: Metric) -> Array:
        if not np.isfinite(free := self.target.to_free(draws)).all():
            raise Unsupported(
                f"Some draws lie outside the support of {self.target.spec}, where {metric.spec} is not "
                "defined. Give draws on the natural scale."
            )
        return free

    def _prepared(
        self, metric: Metric, sample: Sample, effective: Effective
    ) -> tuple[Sample, Target, int, list[str]]:
        """The sample and the target as the metric reads them, the effective size, and what was done."""
        target, size = self._target_for(metric), len(effective.points)
        size = min(size, metric.most_points(target.dim) or size)
        if isinstance(pool := target, ReferenceTarget):
            size = min(size, len(pool.pool) // 2)
            target = kept_for(
                pool, (size, self.seed), lambda: pool.split(size, derive_seed(self.seed, "split"))[1]
            )
        notes = [*effective.notes] if metric.reads == "points" or metric.floor_samples else []
        if metric.reads == "points":
            sample = Sample(effective.points[:size, None], None, sample.independent)
            if size < len(effective.points):
                notes.append(f"scored on {size:,} of {len(effective.points):,} points")
        if metric.free_scale and self.target.free is not self.target:
            sample = replace(sample, draws=self._on_free_scale(sample.draws, metric))
            notes.append("on the free scale")
        return sample, target, size, notes

    def _score(self, metric: Metric, sample: Sample, effective: Effective) -> tuple[Score, Floor]:
        sample, target, size, notes = self._prepared(metric, sample, effective)
        value, low, high, method, note = metric.estimate(sample, target, self.seed)
        floor = self._floor(metric, sample, target, size)
        notes.insert(0, note)
        if effective.doubt and (metric.reads == "points" or metric.floor_samples):
            low, high = min(value, 0.0), math.inf
            notes.insert(
                0, f"{CANNOT_TELL}: {effective.doubt}, so the value is that of the draws as they stand"
            )
        note = "; ".join(filter(None, notes))
        return Score(metric.spec, float(value), float(low), float(high), floor.level, method, note), floor

    def _floor(self, metric: Metric, sample: Sample, target: Target, size: int) -> Floor:
        values = metric.floor_values(sample, target, size, self.seed)
        if values is None:
            if not metric.floor_samples or not has_draws(target):
                return NO_FLOOR
            if (metric, size) not in self._on_exact_draws:
                cases = exact_samples(target, size, metric.floor_samples, self.seed)
                estimates = [metric.estimate_value(Sample(x[:, None]), own, self.seed) for x, own in cases]
                self._on_exact_draws[metric, size] = np.array(estimates, dtype=float)
            values = self._on_exact_draws[metric, size]
        return Floor.of(-values).mirrored() if metric.higher_is_better else Floor.of(values)


class _NoTarget(Target):
    """Stands in where only diagnostics of the draws themselves are asked for."""

    @property
    def spec(self) -> str:
        return "(none was given)"


@lru_cache(maxsize=8)
def _built_in_target(spec: str) -> Target:
    """One object for a spec, so that its floors are found again."""
    return resolve(Target, spec)


def _matching_columns(reference: object, draws: object) -> list[int] | slice:
    """The reference's columns in the order of the draws', where both have names."""
    if isinstance(reference, Draws) and isinstance(draws, Draws):
        return reference.columns_matching(draws)
    ours, theirs = (list(getattr(each, "columns", [])) for each in (draws, reference))
    if not ours or not theirs:
        return slice(None)
    if missing := [name for name in ours if name not in theirs]:
        raise Error(f"The reference draws have no column {missing[0]!r}. Rename it, or give plain arrays.")
    return [theirs.index(name) for name in ours]


def _reference_target(reference: object, draws: object, seed: int) -> ReferenceTarget:
    sample = make_sample(reference, what="The reference draws")
    sample = replace(sample, draws=sample.draws[..., _matching_columns(reference, draws)])
    effective = effective_points(sample, derive_seed(seed, "reference"))
    if effective.doubt or len(effective.points) < 2 * FEWEST_DRAWS:
        cause = effective.doubt or f"their effective size is {len(effective.points)}"
        raise Error(
            f"The reference draws cannot stand for a target: {cause}. "
            f"Give a longer run, worth at least {2 * FEWEST_DRAWS} independent draws."
        )
    return ReferenceTarget.of(effective.points)


def score(
    draws: object,
    target: str | Target | type[Target] | None = None,
    metrics: MetricSpec | Sequence[MetricSpec] = ("w2", "kl", "tv"),
    seed: int = 0,
    log_weights: object = None,
    reference: object = None,
    independent: bool = True,
) -> "pd.DataFrame":
    """A frame indexed by metric, with `value`, `low`, `high`, `floor`, `method` and `note`.

    `draws` are (n, dim), (chain, draw, dim), or what `read_draws` returns. They are compared with `target`,
    or with the draws `reference`. Set `independent=False` for chains that interact.
    """
    import pandas as pd

    specs = [metrics] if isinstance(metrics, str | Metric | type) else metrics
    chosen = list({metric.spec: metric for metric in (resolve(Metric, spec) for spec in specs)}.values())
    if not chosen:
        raise Error("No metric was named. Give at least one, such as w2.")
    seed, sample = as_count(seed, "seed", least=0), make_sample(draws, log_weights, independent)
    if reference is not None:
        if target is not None:
            raise Error("Both a target and reference draws were given. Give one of them.")
        against: Target = _reference_target(reference, draws, seed)
    elif target is None:
        if needy := [each.spec for each in chosen if each.needs or each.reads == "points"]:
            raise Error(f"{needy[0]} compares the draws with something. Give a target, or reference draws.")
        against = _NoTarget(dim=sample.draws.shape[2])
    else:
        against = resolve(Target, target)
        built = isinstance(target, str) and parse_spec(target)[0] in built_in(Target)
        if built and not against.fingerprint:  # a file may have changed since it was last read
            against = _built_in_target(against.spec)
    if against.names is not None:
        columns = [str(name) for name in getattr(draws, "names", getattr(draws, "columns", []))]
        sample = replace(sample, draws=sample.draws[..., order_for(columns, against.names)])
    scores, floors = zip(*Scorer(against, chosen, seed).score_with_floors(sample, chosen), strict=True)
    frame = pd.DataFrame(scores).set_index("metric")
    frame.attrs["floor_tails"] = {each.metric: floor.tail for each, floor in zip(scores, floors, strict=True)}
    return frame


def differs(frame: "pd.DataFrame") -> bool:
    """Whether the draws that `score` judged differ from the target beyond noise, or have not mixed.

    Exact draws fail about 5% of the time, however many metrics there are.
    """
    if frame["note"].str.startswith(CANNOT_TELL).any():
        return True
    judged = frame[frame["floor"].notna()]
    if judged.empty:
        raise Error(
            "None of these scores has a floor, so noise cannot be told from a fault. "
            "Use a metric such as w2, with a target that has exact draws or with reference draws."
        )
    tails = frame.attrs.get("floor_tails", {})
    for metric, value, level in zip(judged.index, judged["value"], judged["floor"], strict=True):
        floor = Floor(level, tails.get(metric, 0.0))
        if not math.copysign(1, floor.tail) * (value - floor.shared_by(len(judged))) <= 0:
            return True
    return False
