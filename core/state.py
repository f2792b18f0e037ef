"""What a NumPy algorithm carries from step to step."""

from dataclasses import dataclass, field
from typing import Any

from samplerbench.core.arrays import Array, Mask


@dataclass(slots=True)
class State:
    """What an `Algorithm` carries from step to step. Each array has a row for each chain.

    Attributes
    ----------
    x, v
        The positions, (chain, dim), and the velocities of a kinetic method.
    cache
        A dict for what `init` can rebuild from `x` and `v`, such as the gradient.
    memory
        A dict for anything else. A chain that uses it has no exact law.
    log_weights, log_z
        The log weight of each chain and an estimate of the log normaliser, if the method has them.
    acceptance
        This step's acceptance, where that is not simply whether the chain moved.
    divergent
        Whether this step was a divergent transition.
    energy_error
        This step's error in energy, by which a method that rejects nothing is warmed up.

    Examples
    --------
    >>> state = sb.State(x=np.zeros((4, 2)))
    >>> state.memory["visits"] = np.zeros(4)
    >>> print(state.x.shape, state.v)
    (4, 2) None
    """

    x: Array
    v: Array | None = None
    cache: dict[str, Any] = field(default_factory=dict)
    memory: dict[str, Any] = field(default_factory=dict)
    log_weights: Array | None = None
    log_z: float | None = None
    acceptance: Array | None = None
    divergent: Mask | None = None
    energy_error: Array | None = None
