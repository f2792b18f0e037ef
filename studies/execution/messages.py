"""What passes between a study and its workers. It imports nothing heavy."""

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from samplerbench.core.errors import Error

if TYPE_CHECKING:
    from samplerbench.studies.cell_runner import CellResult
    from samplerbench.studies.crossings.record import Refinement
    from samplerbench.studies.crossings.refinement import ScoreRequest
    from samplerbench.studies.execution.forecast import Forecast
    from samplerbench.studies.tuning.record import Tuning

Task = Literal["load", "first-step", "plot", "tune", "run", "refine", "time"]


class Unpicklable(Error):
    """The study holds something that cannot be pickled here, or unpickled by a worker."""


class Job(NamedTuple):
    task: Task
    cell: int  # its place in the plan
    time_limit: float | None
    tuning: "Tuning | None" = None
    request: "ScoreRequest | None" = None  # what to refine


class Outcome(NamedTuple):
    # A job is "lost" if it hung or crashed, and "killed" if its process got a signal that may have come from
    # outside. An "outdated" worker is replaced. The last three are raised in the study's own process.
    status: Literal["done", "lost", "killed", "outdated", "refused", "unpicklable", "interrupted"]
    cause: str = ""  # why it is not done
    value: "CellResult | Tuning | Refinement | Forecast | dict[str, Any] | None" = None  # a dict for a plot
    environment: dict[str, Any] | None = None  # of the process that did the job
    reads: dict[str, str] | None = None  # the files and packages on which the value depends


class WorkerSetup(NamedTuple):
    """What a worker is told once for each study."""

    name: str  # unique to this run
    pickled_study: bytes
    versions: dict[str, str]  # of all that the worker must have in common with the client
    threads: int
