"""What passes between a study and its workers. It imports nothing heavy."""

from typing import Any, Literal, NamedTuple

Task = Literal["rehearse", "portray", "tune", "run", "time"]


class Job(NamedTuple):
    task: Task
    cell: int  # its place in the plan
    time_limit: float | None
    tuning: dict[str, Any] | None = None


class Outcome(NamedTuple):
    # "refused" and "interrupted" end the study. A job is "lost" if it hung or crashed, and "killed" if its
    # process got a signal that may have come from outside.
    status: Literal["done", "refused", "interrupted", "lost", "killed"]
    value: Any  # plain data, or else the cause
    environment: dict[str, Any] | None = None  # of the process that did the job


class Order(NamedTuple):
    """What a worker is told once for each study."""

    name: str  # unique to this run
    shipment: bytes
    versions: dict[str, str]  # of all that the worker must have in common with the client
    threads: int
