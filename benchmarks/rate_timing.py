"""Times `measure` and `verify`. The time of a command includes starting Python."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import samplerbench as sb
from samplerbench.claims.store import VerdictStore
from samplerbench.core.plugins import load_plugin

_PLUGINS = [Path(__file__).parents[1] / "examples" / "my_sampler.py", Path(__file__).with_name("rotated.py")]
_COMMAND = Path(sys.executable).with_name("samplerbench")


class Feature(NamedTuple):
    """`call` is the quantity, the algorithm, the target and any options. Each size replaces its {}."""

    name: str
    call: str
    sizes: tuple[float, float]  # small and large


def _in_python(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def _as_command(*arguments: str | Path) -> tuple[float, float]:
    """The seconds, and the peak memory in MB."""
    began, plugins = time.perf_counter(), [f"--plugin={path}" for path in _PLUGINS]
    with subprocess.Popen([_COMMAND, *arguments, *plugins], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):  # 1 is a violated claim
        raise RuntimeError(f"samplerbench {arguments} failed.")
    return time.perf_counter() - began, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def _measure(quantity: str, algorithm: str, target: str, *options: str) -> None:
    pairs = (option.removeprefix("--").split("=") for option in options)
    given: dict[str, Any] = {name: int(value) if name == "steps" else value for name, value in pairs}
    if (found := sb.measure(quantity, algorithm, target, **given)).evidence == "inconclusive":
        raise RuntimeError(found.note)


def _time_feature(feature: Feature) -> None:
    calls = [feature.call.format(size).split() for size in feature.sizes]
    python = " / ".join(f"{_in_python(partial(_measure, *call)):.2f}" for call in calls)
    command = _as_command("measure", *calls[0])[0]
    sizes = " / ".join(f"{size:,}" for size in feature.sizes)
    print(f"| {feature.name} | {sizes} | {python} | {command:.1f} |", flush=True)


def _time_claim(target: str) -> None:
    claim = {"name": "timed", "algorithm": "heun", "quantity": "bias", "metric": "w2", "target": target}
    with tempfile.TemporaryDirectory() as folder:
        lines = (f"{name} = {json.dumps(value)}" for name, value in claim.items())
        path = Path(folder, "claim.toml")
        path.write_text("\n".join(["[[claim]]", *lines, "order = { step = 2 }"]))
        seconds, megabytes = _as_command("verify", path, "--out", Path(folder, "verdicts"))
        found = VerdictStore(Path(folder, "verdicts")).latest()[0].findings[0]
    print(
        f"Heun on {target}: order {found.measured:.2f}, {found.verdict}, {seconds:.0f} s, {megabytes:.0f} MB"
    )


def main(description: str | None, features: Iterable[Feature], claim_targets: Iterable[str] = ()) -> None:
    """The claim on each target is that the bias of stochastic Heun, a user's sampler, has order 2."""
    argparse.ArgumentParser(description=description).parse_args()
    for path in _PLUGINS:
        load_plugin(path)
    sb.measure("bias", "ula:step=0.123", "log-cosh")  # so that no row pays for imports
    print("| What | Sizes | Seconds in Python | The small one as a command |\n|---|---|---|---|")
    for feature in features:
        _time_feature(feature)
    for target in claim_targets:
        _time_claim(target)
