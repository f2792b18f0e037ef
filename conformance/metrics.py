"""The conformance suite for metrics. No true value is known, so a metric is held to what any one must do."""

from collections.abc import Callable, Iterator

import numpy as np

from samplerbench.conformance.finding import CheckResult, guarded, side_effects_finding
from samplerbench.conformance.silent_faults import metric_faults
from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.metric import Estimate, Metric, Sample
from samplerbench.core.registry import resolve
from samplerbench.core.seeds import derive_seed
from samplerbench.core.target import Target

_TARGETS = ("gaussian:dim=2", "gaussian", "two-gaussians")  # the first that the metric can judge is used
_SHAPE = (4, 128)  # chains and draws
_SAMPLES = 60
_LEAST_COVERED = 45  # a true 95% interval falls short of this once in ten million seeds

Fault = Callable[[Array], Array]
_FAULTS: dict[str, Fault] = {
    "shifted": lambda x: x + x.std(axis=(0, 1)),
    "twice as wide": lambda x: 2 * x,
    "half as wide": lambda x: x / 2,
    "skewed": np.abs,
    "correlated": lambda x: (x + x[..., ::-1]) / np.sqrt(2),
    "heavy-tailed": lambda x: x**3 / 4,
    "in chains that have not mixed": lambda x: x + np.arange(len(x))[:, None, None],
}


def _draws(metric: Metric, target: Target, fault: Fault, seed: int) -> Array:
    x = fault(target.draw(int(np.prod(_SHAPE)), seed).reshape(*_SHAPE, -1))
    return x if metric.reads == "chains" else x.reshape(-1, 1, target.dim)


def _estimates(metric: Metric, target: Target, fault: Fault, seed: int, count: int) -> Array:
    """Rows of value, low and high, on independent samples."""
    estimates = []
    for k in range(count):
        estimate = metric.estimate(Sample(_draws(metric, target, fault, derive_seed(seed, k))), target, seed)
        if not isinstance(estimate, Estimate):
            raise TypeError(f"estimate must return an sb.Estimate, not {type(estimate).__name__}")
        estimates.append(estimate[:3])
    return np.array(estimates, dtype=float)


def _coverage(estimates: Array) -> CheckResult:
    check, (values, low, high) = "has intervals as wide as its noise", estimates.T
    if np.isnan([low, high]).all():
        return CheckResult(check, True, "cannot tell: it gives no interval")
    centre = np.median(values)
    covered = int(((low <= centre) & (centre <= high)).sum())
    return CheckResult(check, covered >= _LEAST_COVERED, f"{covered} of {len(values)} hold the median value")


def _findings(metric: Metric, target: Target, seed: int) -> Iterator[CheckResult]:
    exact = _estimates(metric, target, lambda x: x, derive_seed(seed, "exact"), _SAMPLES)
    values, low, high = exact.T
    sound = bool(np.isfinite(values).all() and not (low > values).any() and not (values > high).any())
    yield CheckResult(
        "gives a finite value within its interval",
        sound,
        f"the median on exact draws is {np.median(values):.3g}",
    )
    yield side_effects_finding(metric_faults(metric, target, _draws(metric, target, lambda x: x, seed)))

    # Each of three samples must be worse than all the exact ones, which chance does once in 40,000 times.
    sign = -1 if metric.higher_is_better else 1
    seen = [
        name
        for name, fault in _FAULTS.items()
        if (sign * _estimates(metric, target, fault, derive_seed(seed, name), 3)[:, 0]).min()
        > (sign * values).max()
    ]
    detail = f"draws that are {', '.join(seen)}" if seen else f"not of draws that are {', '.join(_FAULTS)}"
    yield CheckResult("scores faulty draws worse than exact ones", bool(seen), detail)
    if seen:
        yield _coverage(_estimates(metric, target, _FAULTS[seen[0]], derive_seed(seed, "cover"), _SAMPLES))


def _can_judge(metric: Metric, target: Target, seed: int) -> bool:
    try:
        target.require(metric.needs - {"draws"}, metric.name)
        _estimates(metric, target, lambda x: x, seed, 1)
    except Exception as error:  # any other is for the checks to report
        return not isinstance(error, Unsupported)
    return True


def check_metric(metric: Metric, seed: int = 0) -> list[CheckResult]:
    for spec in _TARGETS:
        if _can_judge(metric, target := resolve(Target, spec), seed):
            return list(guarded(_findings(metric, target, seed), spec))
    return [CheckResult("runs", True, f"cannot tell: it judges none of {', '.join(_TARGETS)}")]
