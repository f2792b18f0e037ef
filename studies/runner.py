"""Runs the cells of a study that its folder does not yet hold."""

from collections.abc import Callable
from itertools import groupby

from samplerbench.core.resources import usable_cores
from samplerbench.studies.cell_runner import CellRunner, rehearse
from samplerbench.studies.manifest import manifest_of
from samplerbench.studies.plan import Plan
from samplerbench.studies.portrait import portrait_of
from samplerbench.studies.provenance import environment
from samplerbench.studies.store import Store
from samplerbench.studies.tuning.record import Tuning

Progress = Callable[[str, int, int], None]  # what is being done, cells finished, cells in all


def run_plan(plan: Plan, store: Store, progress: Progress) -> None:
    total = len(plan.cells)
    for cell in plan.cells:
        if cell.repeat == 0:
            progress(f"preparing {cell.algorithm.label} on {cell.target.label}", 0, total)
            rehearse(cell)
    manifest = manifest_of(plan)
    record = {"study": manifest["study"], **environment(), "threads": usable_cores()}
    with store.writing(manifest):
        done = store.keys() - store.cells_with(["failed"], manifest["cells"])
        waiting = [cell for cell in plan.cells if cell.key not in done]
        tunings: dict[str | None, Tuning] = {}
        kept = finished = total - len(waiting)
        for _, group in groupby(waiting, key=lambda cell: cell.target.label):
            cells = list(group)
            runner = CellRunner(cells[0])
            portrait = portrait_of(cells[0].target.item, plan.study.seed)
            store.write_record("portraits", cells[0].portrait_key, portrait)
            for cell in cells:
                progress(f"{cell.algorithm.label} on {cell.target.label}", finished, total)
                if cell.tuning_key is not None and cell.tuning_key not in tunings:
                    tunings[cell.tuning_key] = runner.tune(cell)
                    store.write_record("tunings", cell.tuning_key, tunings[cell.tuning_key].model_dump())
                rows, details = runner.run(cell, tunings.get(cell.tuning_key))
                store.write_cell(cell.key, rows, record | {"details": details})
                finished += 1
    progress(f"done; {kept} cells were already in {store.folder}" if kept else "done", total, total)
