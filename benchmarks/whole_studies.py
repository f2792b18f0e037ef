"""Times `samplerbench run` on tuned studies, report included, beside another release.

python benchmarks/whole_studies.py OTHER_ENVIRONMENT [STUDY...]

OTHER_ENVIRONMENT is a virtual environment that holds the other release. Both begin with empty caches.
Each first runs a tiny version of a study, so that Numba's compiling, which a user meets once, is timed apart.
"Cold" then has no stored floors, and "warm" has those of the cold run.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

_PLUGIN = """
import numpy as np
import samplerbench as sb


@sb.sampler(independent=True)
def heun(x, target, noise, step=0.01):
    kick = np.sqrt(2 * step) * noise.normal(x.shape)
    slope = target.gradient(x)
    return x - step / 2 * (slope + target.gradient(x - step * slope + kick)) + kick
"""
# The keys that are left out have their defaults. No profile of the scores or the tuner used these pairs.
STUDIES = {
    "plane": {"algorithms": ["mala", "underdamped", "rwm"], "targets": ["huber:dim=2", "many-well"]},
    "medium": {"algorithms": ["ula", "mala", "hmc"], "targets": ["log-cosh:dim=16,condition=20"]},
    "large": {"algorithms": ["mala", "baoab"], "targets": ["gaussian:dim=64,condition=4"]},
    "plug-in": {"algorithms": ["heun", "mala"], "targets": ["student-t:dim=4,df=10"], "plugins": ["heun.py"]},
}
_TINY = {"chains": 256, "evaluations": 16, "checkpoints": 2, "repeats": 1, "trials": 8}


def _command(environment: Path) -> str:
    folders = os.pathsep.join(str(environment / name) for name in ("bin", "Scripts"))
    if (found := shutil.which("samplerbench", path=folders)) is None:
        sys.exit(f"{environment} is no environment that holds samplerbench.")
    return found


def _cpu_seconds() -> float:
    """Of the processes that have ended. Windows does not tell."""
    return os.times().children_user + os.times().children_system


def _run(command: str, study: dict[str, object], floors: Path, options: list[str]) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "heun.py").write_text(_PLUGIN, "utf-8")
        lines = (f"{key} = {json.dumps(value)}\n" for key, value in study.items())
        (folder / "study.toml").write_text("".join(lines), "utf-8")
        variables = os.environ | {
            "SAMPLERBENCH_FLOORS": str(floors),
            "NUMBA_CACHE_DIR": str(floors.with_name("numba")),
        }
        began, cpu = time.perf_counter(), _cpu_seconds()
        done = subprocess.run(
            [command, "run", "study.toml", *options],
            cwd=folder,
            env=variables,
            capture_output=True,
            check=False,
        )
        seconds = time.perf_counter() - began, _cpu_seconds() - cpu
        if done.returncode or not (folder / "results" / "report.html").exists():
            sys.exit(f"{command} failed:\n{done.stderr.decode(errors='replace')}")
        return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("other", type=Path)
    parser.add_argument("studies", nargs="*", default=list(STUDIES))
    parser.add_argument("--workers")
    given = parser.parse_args()
    options = ["--workers", given.workers] if given.workers else []
    ours, theirs, rows = _command(Path(sys.prefix)), _command(given.other.resolve()), {}
    with tempfile.TemporaryDirectory() as name:
        for study in given.studies:
            tiny = STUDIES[study] | _TINY
            first = [_run(command, tiny, Path(name) / "tiny", options)[0] for command in (theirs, ours)]
            other, cold, warm = (
                _run(command, STUDIES[study], Path(name) / study, options) for command in (theirs, ours, ours)
            )
            rows[study] = {
                "other, s": other[0],
                "cold, s": cold[0],
                "warm, s": warm[0],
                "cold / other": cold[0] / other[0],
                "warm / other": warm[0] / other[0],
                "CPU, cold / other": cold[1] / other[1] if other[1] else float("nan"),
                "tiny, other, s": first[0],
                "tiny, s": first[1],
            }
            print(study, other, cold, warm, file=sys.stderr)
    print(pd.DataFrame(rows).T.to_markdown(floatfmt=".2f"))


if __name__ == "__main__":
    main()
