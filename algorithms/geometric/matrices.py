"""Linear algebra on one chain's matrix. For the usual small ones, calling LAPACK costs more than the work."""

import math

import numpy as np

from samplerbench.core.arrays import Array
from samplerbench.core.compiled import compiled


@compiled
def factorise(matrix: Array) -> bool:
    """Put the Cholesky factor in the lower triangle. False unless the matrix is positive definite."""
    for i in range(len(matrix)):
        for j in range(i + 1):
            total = matrix[i, j]
            for k in range(j):
                total -= matrix[i, k] * matrix[j, k]
            if i == j and not total > 0:
                return False
            matrix[i, j] = math.sqrt(total) if i == j else total / matrix[j, j]
    return True


@compiled
def solve(factor: Array, vectors: Array, c: int) -> None:
    """Multiply column c of `vectors` by the inverse of the matrix that `factorise` was given."""
    for i in range(len(factor)):
        for k in range(i):
            vectors[i, c] -= factor[i, k] * vectors[k, c]
        vectors[i, c] /= factor[i, i]
    for i in range(len(factor) - 1, -1, -1):
        vectors[i, c] /= factor[i, i]
        for k in range(i):
            vectors[k, c] -= factor[i, k] * vectors[i, c]


@compiled
def diagonalise(matrices: Array, values: Array) -> None:
    """Replace each symmetric matrix by its eigenvectors, as columns. One that is not finite gets NaN."""
    dim = matrices.shape[1]
    for c in range(len(matrices)):
        size, coupling = 0.0, 0.0
        for i in range(dim):
            for j in range(dim):
                size += abs(matrices[c, i, j])
                coupling += abs(matrices[c, i, j]) * (i != j)
        if coupling > 0 and size < math.inf:
            found, vectors = np.linalg.eigh(matrices[c])
            for i in range(dim):
                values[c, i] = found[i]
                for j in range(dim):
                    matrices[c, i, j] = vectors[i, j]
        else:
            for i in range(dim):
                values[c, i] = matrices[c, i, i] if size < math.inf else math.nan
                matrices[c, i, i] = 1.0
