"""What the heavy ball and Nesterov's method share."""

import math
from typing import Annotated, Self

from pydantic import Field

from samplerbench.algorithms.optimisers.explicit import ExplicitOptimiser
from samplerbench.core.target import Target


class WithMomentum(ExplicitOptimiser):
    momentum: Annotated[float, Field(ge=0, lt=1)] | None = None

    def critical_momentum(self, rate: float) -> float:
        """That which damps the flattest direction critically, so that it shrinks by 1 − `rate` a step."""
        raise NotImplementedError

    def with_defaults(self, target: Target) -> Self:
        stepped = super().with_defaults(target)
        if self.momentum is not None or not target.m or target.R != 0:
            return stepped
        rate = min(max(math.sqrt(target.m * stepped.h), 1e-12), 1.0)
        return stepped.replace(momentum=self.critical_momentum(rate))
