"""`sb.score`, which takes draws, targets and metrics as users give them, and the verdict on its frame."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from samplerbench.core.arrays import Array, as_count
from samplerbench.core.errors import Error
from samplerbench.core.metric import Metric
from samplerbench.core.registry import built_in, resolve
from samplerbench.core.specs import parse_spec
from samplerbench.core.target import Target
from samplerbench.engine.driver import Run
from samplerbench.engine.interaction import chains_interact
from samplerbench.formats.draws import Draws, order_for
from samplerbench.formats.names import counted
from samplerbench.metrics.diagnostics.ess import MANY_CHAINS, is_short
from samplerbench.metrics.diagnostics.worst_coordinate import UNMIXED
from samplerbench.metrics.estimation.floors import Floor
from samplerbench.metrics.estimation.reference import ReferenceTarget
from samplerbench.metrics.estimation.samples import make_sample
from samplerbench.metrics.scorer import CANNOT_TELL, Scorer, reference_target

if TYPE_CHECKING:
    import pandas as pd

MetricSpec = str | Metric | type[Metric]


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


def _reference_for(reference: object, draws: object, seed: int) -> ReferenceTarget:
    sample = make_sample(reference, what="The reference draws")
    return reference_target(
        replace(sample, draws=sample.draws[..., _matching_columns(reference, draws)]), seed
    )


class _RunDraws(NamedTuple):
    values: Array
    log_weights: Array | None
    independent: bool


def _draws_of(run: Run) -> _RunDraws:
    """Those that were kept, or the last positions if none were or if only these have weights."""
    if run.diverged.any():
        raise Error(f"{run.diverged.sum()} of this run's chains blew up. Run it again with other settings.")
    if run.log_weights is not None:
        return _RunDraws(run.positions[:, None], run.log_weights[:, None], independent=False)
    interact = run.target is not None and chains_interact(run.algorithm, run.target, run.positions)
    return _RunDraws(run.draws if run.draws.size else run.positions[:, None], None, not interact)


def score(
    draws: object,
    target: str | Target | type[Target] | None = None,
    metrics: MetricSpec | Sequence[MetricSpec] = ("w2", "kl", "tv"),
    seed: int = 0,
    log_weights: object = None,
    reference: object = None,
    independent: bool = True,
) -> "pd.DataFrame":
    """Estimate how far the law of some draws is from a target.

    Parameters
    ----------
    draws
        An array (n, dim) or (chain, draw, dim), a data frame, or what `sample` or `read_draws` returns.
        A `Run` brings its own target and weights, and knows whether its chains interact.
    target
        A spec or a target. Diagnostics such as "r-hat" need none.
    metrics
        One metric or several, as specs or objects.
    seed
        Seeds the estimators and their floors.
    log_weights
        One for each draw or each chain, up to a constant.
    reference
        Trusted draws to compare with, in place of `target`.
    independent
        False for chains that interact.

    Returns
    -------
    DataFrame
        A row for each metric. It has the `value`, a 95% interval from `low` to `high`, and the `floor` under
        which a value is noise. It also has the `method`, a `note`, and whether it is only a `lower_bound`.

    Examples
    --------
    >>> target = sb.target("gaussian")
    >>> sb.score(target.draw(1024) + 2, target, metrics="w2")["value"].round().tolist()
    [2.0]
    """
    import pandas as pd

    specs = [metrics] if isinstance(metrics, str | Metric | type) else metrics
    chosen = list({metric.spec: metric for metric in (resolve(Metric, spec) for spec in specs)}.values())
    if not chosen:
        raise Error("No metric was named. Give at least one, such as w2.")
    if isinstance(draws, Run):
        target = draws.target if target is None and reference is None else target
        draws = _draws_of(draws)
    seed, sample = as_count(seed, "seed", least=0), make_sample(draws, log_weights, independent)
    if reference is not None:
        if target is not None:
            raise Error("Both a target and reference draws were given. Give one of them.")
        against: Target = _reference_for(reference, draws, seed)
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


def _above_floors(judged: "pd.DataFrame", tails: dict[str, float]) -> list[str]:
    above = []
    for metric, value, level in zip(judged.index, judged["value"], judged["floor"], strict=True):
        floor = Floor(level, tails.get(metric, 0.0))
        if not math.copysign(1, floor.tail) * (value - floor.shared_by(len(judged))) <= 0:
            above.append(metric)
    return above


def _r_hat_of(draws: object) -> "pd.DataFrame | None":
    """For a few independent chains. Many are a sample in their own right, which the distances judge."""
    sample = make_sample(_draws_of(draws) if isinstance(draws, Run) else draws)
    chains, length, _ = sample.draws.shape
    if (
        chains >= MANY_CHAINS
        or is_short(chains, length)
        or sample.weights is not None
        or not sample.independent
    ):
        return None
    # A column that is the same in every draw is a constant of the model, or else a fault of distance.
    moving = np.ptp(sample.points, axis=0) > 0
    return score(sample.draws[..., moving], metrics="r-hat") if chains > 1 and moving.any() else None


def faults(frame: "pd.DataFrame", draws: object = None) -> list[str]:
    """The reasons why scored draws fail, as `samplerbench score --check` prints them.

    Parameters
    ----------
    frame
        What `score` returned.
    draws
        The draws that were scored. If given, their R-hat and their recorded divergences are judged too.

    Returns
    -------
    list[str]
        The reasons. It is empty for a pass.

    Examples
    --------
    >>> target = sb.target("gaussian")
    >>> sb.faults(sb.score(target.draw(256) + 1, target, metrics="w2"))
    ['the draws differ beyond noise in w2']
    """
    judged, found = frame[frame["floor"].notna()], []
    if frame["note"].str.startswith(CANNOT_TELL).any():
        found.append("the draws have not mixed")
    elif above := _above_floors(judged, frame.attrs.get("floor_tails", {})):
        found.append(f"the draws differ beyond noise in {', '.join(above)}")
    mixing = frame if "r-hat" in frame.index or draws is None else _r_hat_of(draws)
    if mixing is not None and "r-hat" in mixing.index and UNMIXED in str(mixing["note"]["r-hat"]):
        found.append(f"the chains disagree (R-hat {mixing['value']['r-hat']:.4g})")
    if (counts := getattr(draws, "divergences", None)) is not None and (total := int(np.sum(counts))):
        found.append(f"the sampler recorded {counted(total, 'divergence')}")
    if not found and judged.empty and "r-hat" not in frame.index:
        raise Error(
            "None of these scores has a floor, so noise cannot be told from a fault. "
            "Use r-hat, or a metric such as w2 with a target that has exact draws or with reference draws."
        )
    return found


def differs(frame: "pd.DataFrame", draws: object = None) -> bool:
    """Whether scored draws fail. Exact draws fail about 5% of the time, however many metrics there are.

    Parameters
    ----------
    frame, draws
        As for `faults`, which gives the reasons.

    Returns
    -------
    bool
        True if there is any fault.

    Examples
    --------
    >>> target = sb.target("gaussian")
    >>> sb.differs(sb.score(target.draw(256) + 1, target, metrics="w2"))
    True
    """
    return bool(faults(frame, draws))
