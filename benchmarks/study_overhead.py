"""What a study spends besides its cells, with one tiny cell and with many, and whether its memory stays flat.

python benchmarks/study_overhead.py [CELLS]
"""

import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import psutil

import samplerbench as sb
from samplerbench.studies.cell_runner import CellRunner
from samplerbench.studies.execution.placement import Placement
from samplerbench.studies.plan import make_plan
from samplerbench.studies.runner import run_plan
from samplerbench.studies.store import Store

_BARE_CELLS = 200


def _study(cells: int) -> dict[str, object]:
    return {
        "algorithms": [f"ula:step={step / 20}" for step in range(1, 11)],
        "targets": [f"gaussian:dim={dim}" for dim in range(1, 6)],
        "metrics": ["w2"],
        "chains": 32,
        "evaluations": 4,
        "checkpoints": 1,
        "repeats": cells // 50,
        "most_repeats": cells // 50,
    }


def _bare_seconds(study: dict[str, object]) -> float:
    """Of a cell that is neither sent nor stored."""
    cells = [cell for cell in make_plan(study).cells if cell.target.item.dim == 3][:_BARE_CELLS]
    runner = CellRunner(cells[0])
    runner.run(cells[0], None)
    began = time.thread_time()
    for cell in cells:
        runner.run(cell, None)
    return (time.thread_time() - began) / len(cells)


def _cpu_seconds() -> float:
    """Of this process and its workers."""
    own = psutil.Process()
    return sum(sum(process.cpu_times()[:2]) for process in (own, *own.children()))


def _note_memory(memory: dict[int, tuple[float, float]], _: str, finished: int, total: int) -> None:
    if finished and finished % (total // 5) == 0:
        own = psutil.Process()
        worker = max(child.memory_info().rss for child in own.children())
        memory.setdefault(finished, (own.memory_info().rss / 2**20, worker / 2**20))


def _time_command() -> None:
    """The least of three runs of a study of one cell, with its report."""
    study = _study(50) | {"algorithms": ["ula:step=0.1"], "targets": ["gaussian:dim=2"]}
    command = [str(Path(sys.executable).with_name("samplerbench")), "run", "study.toml", "--out"]
    with tempfile.TemporaryDirectory() as folder:
        lines = (f"{key} = {json.dumps(value)}\n" for key, value in study.items())
        Path(folder, "study.toml").write_text("".join(lines), encoding="utf-8")
        for name in ("into a new folder", "with nothing to do"):
            seconds = []
            for out in "abc":
                began = time.perf_counter()
                subprocess.run([*command, out], cwd=folder, check=True, capture_output=True)
                seconds.append(time.perf_counter() - began)
            print(f"`samplerbench run` of one cell, {name}: {min(seconds):.1f} s")


def main(cells: int) -> None:
    _time_command()
    study, memory = _study(cells), dict[int, tuple[float, float]]()
    bare = _bare_seconds(study)
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "results"
        run = sb.run  # its imports are not timed
        for name in ("first run", "second run"):
            began, cpu = time.perf_counter(), _cpu_seconds()
            run_plan(make_plan(study), Store(out), partial(_note_memory, memory), Placement(workers=1))
            wall, cpu = time.perf_counter() - began, _cpu_seconds() - cpu
            print(
                f"{name}: {wall:.1f} s; a cell: {1e3 * wall / cells:.2f} ms, CPU {1e3 * cpu / cells:.2f} ms"
            )
        print(f"a bare cell: {1e3 * bare:.2f} ms of CPU")
        for finished, (own, worker) in memory.items():
            print(f"after {finished} cells: {own:.0f} MiB here, {worker:.0f} MiB in the worker")
        for name, call in {
            "sb.load": partial(sb.load, out),
            "sb.run again, with the report": partial(run, study, out),
        }.items():
            began = time.perf_counter()
            call()
            print(f"{name}: {time.perf_counter() - began:.1f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
