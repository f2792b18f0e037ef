"""What `results.json` says of a plan."""

from samplerbench.studies.cell_files import FORMAT
from samplerbench.studies.plan import StudyPlan
from samplerbench.studies.provenance import environment
from samplerbench.studies.store import Manifest


def manifest_of(plan: StudyPlan) -> Manifest:
    return {
        "format": FORMAT,
        "study": plan.settings(),
        "versions": environment()["versions"],
        "machine": environment()["machine"],
        "cells": [cell.key for cell in plan.cells],
        "slots": [cell.slot for cell in plan.cells],
        "tunings": list(dict.fromkeys(cell.tuning_key for cell in plan.cells if cell.tuning_key)),
        "portraits": {cell.target.label: cell.plot_key for cell in plan.cells if cell.repeat == 0},
    }
