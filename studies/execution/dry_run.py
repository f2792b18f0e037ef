"""Lists the cells of a study with the time that each is expected to take, and stores nothing."""

import math
from contextlib import closing

import pandas as pd

from samplerbench.studies.execution.backlog import Backlog
from samplerbench.studies.execution.forecast import Forecast
from samplerbench.studies.execution.placement import Placement
from samplerbench.studies.freshness import with_current_keys
from samplerbench.studies.manifest import manifest_of
from samplerbench.studies.plan import StudyPlan
from samplerbench.studies.runner import Progress, announcer, take_first_steps
from samplerbench.studies.store import Store

_UNKNOWN = Forecast(math.nan, math.nan, math.nan)


def list_cells(plan: StudyPlan, store: Store, progress: Progress, placement: Placement) -> pd.DataFrame:
    """A row for each cell. `seconds` are a worker's, and NaN where a short run hung or failed."""

    def show(doing: str) -> None:
        progress(doing, 0, len(plan.cells))

    plan = with_current_keys(plan, store)
    store.check_free_for(manifest_of(plan))
    backlog, forecasts = Backlog(plan, store), {}
    if backlog.waiting:
        announce = announcer(plan, show)
        with closing(placement.open(plan, show)) as pool:
            take_first_steps(backlog, pool, announce)
            for job, outcome in pool.outcomes(backlog.tries("time"), announce):
                forecasts[job.cell] = outcome.value if isinstance(outcome.value, Forecast) else _UNKNOWN
    stand_ins, rows = backlog.stand_ins(), []
    for place, cell in enumerate(plan.cells):
        seconds = tuning = 0.0
        if place in stand_ins:
            forecast = forecasts[stand_ins[place]]
            seconds = forecast.cell + (forecast.once if place in forecasts else 0.0)
            tuning = forecast.tuning if backlog.is_tuned_first(place) else 0.0
        state = "to run" if place in stand_ins else "stored"
        rows.append((cell.algorithm.label, cell.target.label, cell.repeat, state, seconds, tuning))
    frame = pd.DataFrame(
        rows, columns=["algorithm", "target", "repeat", "state", "seconds", "tuning_seconds"]
    )
    frame.attrs["workers"] = None if placement.scheduler else placement.local_workers(plan)
    return frame
