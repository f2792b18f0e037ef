from pathlib import Path
from typing import cast

from samplerbench.cli.common import Json, print_json, print_table, progress_bar
from samplerbench.core.errors import Error


def _result(passed: bool, detail: str) -> str:
    from samplerbench.conformance.finding import IN_NUMPY

    if not passed:
        return "FAILED"
    if detail.startswith(IN_NUMPY):
        return "no"
    return "not checked" if detail.startswith("cannot tell") else "passed"


def command(file: Path, /, *, seed: int = 0, json: Json = False) -> int:
    """Run the conformance suites on the samplers, targets and metrics of a plug-in file.

    Parameters
    ----------
    file
        A Python file of your samplers, targets and metrics. Each is checked at its default settings.
    """
    from samplerbench.conformance.algorithms import check_algorithm
    from samplerbench.conformance.metrics import check_metric
    from samplerbench.conformance.targets import check_target
    from samplerbench.core.algorithm import Algorithm
    from samplerbench.core.arrays import as_count
    from samplerbench.core.metric import Metric
    from samplerbench.core.plugins import load_plugin, unnamed_classes
    from samplerbench.core.target import Target

    records, seed = [], as_count(seed, "seed", least=0)
    with progress_bar() as bar:
        entries = load_plugin(file)
        for cls in unnamed_classes(file):
            cls.name = cls.__name__  # for the table and for messages
            entries.append(cls)
        for entry in bar.track(entries, description="checking"):
            item = entry() if isinstance(entry, type) else entry
            if isinstance(item, Algorithm):
                findings = check_algorithm(item, seed)
            elif isinstance(item, Metric):
                findings = check_metric(item, seed)
            else:
                findings = check_target(cast(Target, item), seed)
            records += [{"name": item.name, **finding._asdict()} for finding in findings]
    if not records:
        raise Error(
            f"{file} defines no sampler, target or metric. "
            "Use @sb.sampler, @sb.external or sb.Target.from_functions, or subclass sb.Metric."
        )
    if json:
        print_json(records)
    else:
        rows = [[r["name"], r["check"], _result(r["passed"], r["detail"]), r["detail"]] for r in records]
        print_table(["name", "check", "result", "detail"], rows)
    return int(not all(record["passed"] for record in records))
