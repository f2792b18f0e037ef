"""What `results.json` says of a plan."""

from samplerbench.studies.plan import Plan
from samplerbench.studies.provenance import environment
from samplerbench.studies.store import Manifest


def manifest_of(plan: Plan) -> Manifest:
    return {
        "study": plan.settings(),
        **environment(),
        "cells": [cell.key for cell in plan.cells],
        "slots": [cell.slot for cell in plan.cells],
        "tunings": list(dict.fromkeys(cell.tuning_key for cell in plan.cells if cell.tuning_key)),
        "portraits": {cell.target.label: cell.portrait_key for cell in plan.cells if cell.repeat == 0},
    }
