"""Products of vectors and matrices. Each becomes a sum over an elementwise product."""

import string
from typing import Any

import numpy as np

from samplerbench.tracing.functions.handlers import as_arrays, common_kind, handles, tracer_in
from samplerbench.tracing.tracer import (
    DTYPES,
    Traced,
    Tracer,
    shape_of,
)


@handles(np.einsum)
def _einsum(subscripts: str, *operands: Any, optimize: Any = False) -> Any:
    """Each operand is laid along the axes of the result, then those that are summed over."""
    arrays, (given, arrow, wanted) = as_arrays(operands), subscripts.replace(" ", "").partition("->")
    spare = "".join(letter for letter in string.ascii_letters if letter not in subscripts)
    words, dotted = [], ""
    for word, array in zip(given.split(","), arrays, strict=True):
        dots = spare[len(spare) - (array.ndim - len(word) + 3) :] if "..." in word else ""
        words.append(word.replace("...", dots))
        dotted = max(dotted, dots, key=len)
    once = "".join(sorted(letter for letter in given if letter.isalpha() and given.count(letter) == 1))
    wanted = wanted.replace("...", dotted) if arrow else dotted + once
    letters = wanted + "".join(dict.fromkeys(letter for letter in "".join(words) if letter not in wanted))
    total: Any = None
    for done, (word, array) in enumerate(zip(words, arrays, strict=True), start=1):
        if len(set(word)) < len(word):
            tracer_in(arrays).graph.refuse("its einsum takes a diagonal; np.diagonal would be compiled")
        array = np.transpose(array, sorted(range(len(word)), key=lambda k: letters.index(word[k])))
        factor = array[tuple(slice(None) if letter in word else None for letter in letters)]
        total = factor if total is None else total * factor
        # A letter is summed over after its last operand, so a chain of products costs what each does.
        needed = wanted + "".join(words[done:])
        total = np.sum(total, tuple(k for k, each in enumerate(letters) if each not in needed), keepdims=True)
    total = np.squeeze(total, tuple(range(len(wanted), len(letters))))
    return total.astype(DTYPES[common_kind(arrays)], copy=False)


@handles(np.matmul)
def _matmul(a: Any, b: Any) -> Any:
    (*_, inner), of_b = shape_of(a), shape_of(b)
    if inner != of_b[-min(len(of_b), 2)]:
        raise ValueError("matmul: the inner lengths differ")
    rows = "i" if np.ndim(a) > 1 else ""
    columns = "k" if np.ndim(b) > 1 else ""
    return _einsum(f"...{rows}j,...j{columns}->...{rows}{columns}", a, b)


@handles(np.dot)
def _dot(a: Any, b: Any) -> Any:
    if np.ndim(b) > 2:
        tracer_in([a, b]).graph.refuse("it calls dot on a stack of matrices, which is not traced")
    return _matmul(a, b) if np.ndim(a) and np.ndim(b) else a * b


@handles(np.linalg.solve)
def _solve(a: Any, b: Any) -> Any:
    if isinstance(a, Tracer):
        a.graph.refuse("it solves with a matrix that is not constant, which is not traced")
    return _matmul(np.linalg.inv(a), b)


Traced.handlers |= {
    np.inner: lambda a, b: _dot(a, np.transpose(b)),
    np.outer: lambda a, b: np.ravel(a)[:, None] * np.ravel(b),
    np.vecdot: lambda a, b: _einsum("...j,...j", a, b),
    np.matvec: lambda a, b: _einsum("...ij,...j->...i", a, b),
    np.vecmat: lambda a, b: _einsum("...j,...jk->...k", a, b),
}
