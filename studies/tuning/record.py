"""What the tuning of one algorithm on one target tried and chose."""

from samplerbench.core.schema import Schema

Values = dict[str, int | float]

NEARLY_AS_GOOD = 1.1  # a factor on the cost of arriving, or else on the final error


class TuningTrial(Schema):
    values: Values
    loss: float | None  # as `Objective` defines it; None if the run blew up, raised or was stopped
    stopped: bool = False  # since it was surely not `NEARLY_AS_GOOD` as the best before it


class Searched(Schema):
    """One parameter."""

    name: str
    value: int | float  # the one chosen
    low: float  # with `high`, the range that was searched
    high: float
    on_edge: bool  # a better value may lie outside that range
    good_low: float  # with `good_high`, the span of the trials that were `NEARLY_AS_GOOD` as the best
    good_high: float


class Tuning(Schema):
    algorithm: str  # the labels, as in the frame of results
    target: str
    metric: str = ""  # the labels of those that were tuned on, joined by ", "
    parameters: tuple[Searched, ...] = ()  # empty if no choice could be made; `note` then says why
    trials: tuple[TuningTrial, ...] = ()  # in order. Values that come again were run on a new seed
    evaluations: float = 0.0  # of all trials, for a chain
    seconds: float = 0.0  # of all trials, scoring included
    note: str = ""

    @property
    def chosen(self) -> Values:
        return {parameter.name: parameter.value for parameter in self.parameters}
