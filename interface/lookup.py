"""Targets and algorithms from their specs."""

from samplerbench.core.algorithm import Algorithm
from samplerbench.core.registry import resolve
from samplerbench.core.target import Target
from samplerbench.engine.driver import AlgorithmSpec, TargetSpec


def target(spec: TargetSpec, /, **parameters: object) -> Target:
    """Find a target by its name, and set its parameters.

    Parameters
    ----------
    spec
        A spec such as "gaussian:dim=10", or a target, or its class.
    **parameters
        Are set on top of those in the spec.

    Returns
    -------
    Target
        The target.

    Examples
    --------
    >>> sb.target("gaussian:dim=10", condition=100)
    <target gaussian:dim=10,condition=100>
    """
    return resolve(Target, spec, **parameters)


def algorithm(spec: AlgorithmSpec, /, **parameters: object) -> Algorithm:
    """Find an algorithm by its name, and set its parameters.

    Parameters
    ----------
    spec
        A spec such as "mala:step=0.1", or an algorithm, or its class.
    **parameters
        Are set on top of those in the spec.

    Returns
    -------
    Algorithm
        The algorithm.

    Examples
    --------
    >>> sb.algorithm("mala", step=0.1)
    <algorithm mala:step=0.1>
    """
    return resolve(Algorithm, spec, **parameters)
