"""What the two libraries' NUTS share: the defaults of our own, so that the three are compared alike."""

from functools import partial
from typing import Annotated

from pydantic import Field

from samplerbench.algorithms.libraries.jax_chains import CALLBACKS
from samplerbench.core.decorators import external

Depth = Annotated[int, Field(ge=1, le=20)]
Warmup = Annotated[int, Field(ge=20, le=10**6)]

external_nuts = partial(
    external,
    independent=True,
    needs="gradient",
    adapts="step",
    promise="keeps-target",
    overhead=f"{CALLBACKS} At each step, all chains also wait for the longest trajectory.",
)
