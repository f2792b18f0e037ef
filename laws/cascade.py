"""Takes the first method whose premises hold, and words the refusal when none does."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.laws.interface import Distance, Evolution, NoStationaryLaw
from samplerbench.laws.metrics import is_of_laws_only
from samplerbench.laws.tails import GapEstimate

Answer = TypeVar("Answer")


class WrongTarget(Unsupported):
    """A method is for other targets, which a refusal need not mention."""


def no_law(subject: str | None, reasons: Iterable[Unsupported], advice: str = "by sampling") -> Unsupported:
    told = dict.fromkeys(str(reason).rstrip(".") for reason in reasons if not isinstance(reason, WrongTarget))
    if subject is None:
        return Unsupported("; ".join(told))
    return Unsupported(f"{subject} has no exact law here: {'; '.join(told)}. Measure it {advice} instead.")


class Cascade(Evolution):
    """Some premises can be tested only on the law that is asked for, so each question goes down the list.

    Without a `subject`, it is one method of another cascade, which words its refusals.
    """

    def __init__(
        self, subject: str | None, methods: Sequence[Callable[[], Evolution]], suffix: str = ""
    ) -> None:
        self._subject, self._methods, self._suffix = subject, methods, suffix
        self._built: dict[int, Evolution | Unsupported] = {}
        self._ask(lambda _: None)

    def _ask(self, question: Callable[[Evolution], Answer], advice: str = "by sampling") -> Answer:
        reasons = []
        for rank, build in enumerate(self._methods):
            if rank not in self._built:
                try:
                    self._built[rank] = build()
                except Unsupported as reason:
                    self._built[rank] = reason
            if isinstance(evolution := self._built[rank], Unsupported):
                reasons.append(evolution)
                continue
            try:
                answer = question(evolution)
            except NoStationaryLaw as reason:
                if self._subject is None:
                    raise
                raise type(reason)(
                    f"{self._subject} has no stationary law: {reason}. Try another step size."
                ) from None
            except Unsupported as reason:
                reasons.append(reason)
                continue
            self.method, self.is_product = evolution.method + self._suffix, evolution.is_product
            return answer
        raise no_law(self._subject, reasons, advice)

    def distance(self, metric: str, time: float) -> Distance:
        advice = "by kl" if is_of_laws_only(metric) else "by sampling"
        return self._ask(lambda evolution: evolution.distance(metric, time), advice)

    def density(self, x: Array, time: float) -> Array:
        return self._ask(lambda evolution: evolution.density(x, time))

    def density_error(self, x: Array, time: float) -> Array:
        return self._ask(lambda evolution: evolution.density_error(x, time))

    def gap(self) -> GapEstimate:
        return self._ask(lambda evolution: evolution.gap())

    def relaxation(self) -> float:
        return self._ask(lambda evolution: evolution.relaxation())

    def acceptance(self, time: float) -> float:
        return self._ask(lambda evolution: evolution.acceptance(time))
