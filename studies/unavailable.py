"""A study's target that cannot be made here, such as one whose data are not installed."""

from samplerbench.core.errors import Unsupported
from samplerbench.core.target import Target


class UnavailableTarget(Target):
    """Every algorithm is refused, so each of its cells is skipped with the reason."""

    written: str
    reason: str

    @property
    def spec(self) -> str:
        return self.written

    @property
    def fingerprint(self) -> str:
        return self.reason

    def require(self, needs: frozenset[str], user: str) -> None:
        raise Unsupported(self.reason)
