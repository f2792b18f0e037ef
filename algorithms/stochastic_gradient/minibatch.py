"""What methods that read minibatches share."""

from typing import Self

from samplerbench.algorithms.stepped import Stepped
from samplerbench.core.algorithm import ConformanceCase
from samplerbench.core.component import Count
from samplerbench.core.errors import Error
from samplerbench.core.target import Target


class MinibatchAlgorithm(Stepped):
    """`batch` is an eighth of the data by default, and at most 256. A minibatch costs its share."""

    kind = "independent"
    needs = frozenset({"minibatches"})
    conformance = ConformanceCase(
        targets=("exponential-weights:rounds=16,eta=0.0625,loss=squared",), chains=2048
    )

    batch: Count | None = None

    def with_defaults(self, target: Target) -> Self:
        if self.batch is None:
            return self.replace(batch=min(256, max(1, target.data_size // 8))).with_defaults(target)
        if self.batch > target.data_size:
            raise Error(
                f"{self.name}: batch={self.batch} exceeds the {target.data_size} data of {target.spec}."
            )
        return super().with_defaults(target)

    @property
    def batch_size(self) -> int:
        return self.batch or 1

    def curvature_of(self, target: Target) -> float:
        """A posterior's gradient noise has variance about L·n/batch, and limits the step as that L would."""
        return super().curvature_of(target) * target.data_size / self.batch_size

    def arrays_per_chain(self, target: Target) -> float:
        return super().arrays_per_chain(target) + self.batch_size / target.dim
