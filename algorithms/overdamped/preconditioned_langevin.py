import math
from typing import ClassVar, Self

import numpy as np

from samplerbench.algorithms.moves import diffuse
from samplerbench.algorithms.overdamped.preconditioners import (
    LARGEST_HESSIAN,
    Matrix,
    compact,
    hessian_at_minimiser,
    largest_eigenvalue,
    power,
)
from samplerbench.algorithms.stepped import SteppedAlgorithm
from samplerbench.core.algorithm import Trial
from samplerbench.core.arrays import Array
from samplerbench.core.compiled import compiled, unstack
from samplerbench.core.engine.block_ensemble import Block, Program
from samplerbench.core.errors import Error, Unsupported
from samplerbench.core.noise import Noise, draw
from samplerbench.core.oracle import Oracle, evaluate_gradient
from samplerbench.core.target import Target


@compiled
def _multiply(out: Array, root: Array, vectors: Array) -> None:
    dim = out.shape[0]
    if root.size > dim:
        np.dot(root.reshape(dim, dim), vectors, out)
        return
    for i in range(dim):
        for c in range(out.shape[1]):
            out[i, c] = root[i] * vectors[i, c]


@compiled
def _step(block: Block, target: Oracle, noise: Noise, index: int) -> None:
    x, root = block.free[0], block.constants
    gradient, force, xi, move = unstack(block.fields, 4)
    h, spread = unstack(block.settings, 2)

    evaluate_gradient(target, x, gradient)
    _multiply(force, root, gradient)
    draw(noise.normal, xi)
    move[:] = 0.0
    diffuse(move, force, xi, h, spread)  # ULA's move, in the coordinates P^(−½)x
    _multiply(force, root, move)
    for i in range(x.shape[0]):
        for c in range(x.shape[1]):
            x[i, c] += force[i, c]


class PreconditionedLangevin(SteppedAlgorithm):
    """ULA with a constant preconditioner.

    x′ = x − hP∇V(x) + √(2h)P^½ξ. One evaluation a step.

    It is handed P free of charge, which other methods would have to learn. `matrix=hessian`, the default
    where it is known, is the inverse of ∇²V at the minimiser. `matrix=variance` is the diagonal of the
    target's true covariance. In Python, `matrix` may also be P itself, or its diagonal.
    """

    name = "preconditioned-langevin"
    promise = "bias-vanishes"
    source = "García Trillos, Hosseini and Sanz-Alonso (2023), §4.1"
    conformance: ClassVar = Trial(targets=("gaussian:dim=2,condition=100,rotated=true", "log-cosh:dim=2"))

    matrix: Matrix = None

    def root(self, target: Target) -> Array:
        """P^½, as a vector if it is diagonal."""
        known: Array | None
        if isinstance(self.matrix, tuple):
            if len(self.matrix) != target.dim:
                raise Error(
                    f"{self.name}: matrix has {len(self.matrix)} rows, but the target has dim={target.dim}."
                )
            known, exponent = compact(np.array(self.matrix)), 0.5
        else:
            by_hessian = self.matrix == "hessian"
            known, exponent = (hessian_at_minimiser(target), -0.5) if by_hessian else (target.variance, 0.5)
        if known is None or (root := power(known, exponent)) is None:
            hessian = f"positive definite Hessian at a known minimiser (up to dim={LARGEST_HESSIAN})"
            lacking = {"hessian": hessian, "variance": "known variance"}.get(str(self.matrix))
            raise Unsupported(
                f"{self.name} finds no {lacking} on {target.spec}. In Python, give it a matrix of your own."
            )
        return root

    def curvature_of(self, target: Target) -> float:
        """In the coordinates P^(−½)x."""
        root, curvature = self.root(target), super().curvature_of(target)
        if target.family != "strongly-convex" or (hessian := hessian_at_minimiser(target)) is None:
            return curvature * largest_eigenvalue(root) ** 2  # as if the stiffest direction were P's widest
        if root.ndim != hessian.ndim:
            root, hessian = (np.diag(matrix) if matrix.ndim == 1 else matrix for matrix in (root, hessian))
        scaled = root * hessian * root if root.ndim == 1 else root @ hessian @ root
        return largest_eigenvalue(scaled) * max(1.0, curvature / largest_eigenvalue(hessian))

    def default_step(self, curvature: float, dim: int) -> float:
        return 0.1 / curvature  # as for ULA

    def with_defaults(self, target: Target) -> Self:
        if self.matrix is None:
            matrix = "variance" if hessian_at_minimiser(target) is None else "hessian"
            return self.replace(matrix=matrix).with_defaults(target)
        self.root(target)  # refused now, if at all
        return super().with_defaults(target)

    def program(self, target: Target) -> Program:
        return Program(_step, (self.h, math.sqrt(2 * self.h)), fields=4, constants=self.root(target).ravel())
