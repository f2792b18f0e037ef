"""A stream of uniforms that follows from one uniform, for loops whose length depends on the data."""

from typing import Any

import numpy as np

from samplerbench.tracing.tracer import (
    elementwise,
    first_tracer,
)

SPLIT_MIX_STEP = 0x9E3779B97F4A7C15
SPLIT_MIX_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))


def split_uniform(key: Any, count: Any) -> Any:
    """Number `count` of a stream of uniforms that is seeded by the uniform `key`, by SplitMix64.

    A loop that takes its randomness from this uses the same noise however many rounds other chains need.
    """
    if (tracer := first_tracer([key, count])) is not None:
        return elementwise(tracer.graph, "split_uniform", [key, count], "f")
    word = np.array(key, dtype=float).view(np.uint64) + np.uint64(int(count) * SPLIT_MIX_STEP % 2**64)
    for shift, factor in SPLIT_MIX_ROUNDS:
        word = (word ^ (word >> np.uint64(shift))) * np.uint64(factor)
    return (word >> np.uint64(12)) * 2.0**-52
