"""Replays a trace with `jax.numpy`, in the operations that a person would have written in JAX.

As in a kernel, integers are held as floats. Importing this module imports JAX.
"""

import string
from collections.abc import Callable, Iterable, Mapping
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.special
import numpy as np
from jax import lax

from samplerbench.tracing.graph import REDUCTIONS, Node, Shape, StridedLayout, Untraceable
from samplerbench.tracing.split_mix import SPLIT_MIX_ROUNDS, SPLIT_MIX_STEP
from samplerbench.tracing.ufuncs import BITWISE

Values = dict[Node, Any]

_FEW_TERMS = 4  # are written out, so that XLA fuses them with their neighbours
_COMBINES = {"sum": jnp.add, "prod": jnp.multiply, "max": jnp.maximum, "min": jnp.minimum}


def _split_uniform(key: Any, count: Any) -> Any:
    word = lax.bitcast_convert_type(key, np.uint64) + count.astype(np.uint64) * np.uint64(SPLIT_MIX_STEP)
    for shift, factor in SPLIT_MIX_ROUNDS:
        word = (word ^ (word >> np.uint64(shift))) * np.uint64(factor)
    return (word >> np.uint64(12)) * 2.0**-52


_NOT_IN_JNP: dict[str, Callable[..., Any]] = {
    "erf": jax.scipy.special.erf,
    "erfc": jax.scipy.special.erfc,
    "split_uniform": _split_uniform,
}


def _positions(shape: Shape, layout: StridedLayout) -> Any:
    steps = (
        index * stride for index, stride in zip(np.indices(shape, sparse=True), layout.strides, strict=True)
    )
    return sum(steps, np.array(layout.offset))


def _sliced(flat: Any, offset: int, axes: list[tuple[int, int]]) -> Any:
    """`axes` are lengths and falling strides. Each cuts the last axis into as many rows as its length."""
    if not axes:
        return lax.index_in_dim(flat, offset, -1, keepdims=False)
    (length, stride), inner = axes[0], axes[1:]
    if not inner:
        return lax.slice_in_dim(flat, offset, offset + (length - 1) * stride + 1, stride, axis=-1)
    span = 1 + sum((n - 1) * step for n, step in inner)
    if span > stride:  # the rows overlap
        lengths, strides = zip(*axes, strict=True)
        return flat[..., _positions(lengths, StridedLayout(offset, strides))]
    within = min(offset % stride, stride - span)
    end = offset - within + length * stride
    if end > flat.shape[-1]:
        flat = jnp.pad(flat, [(0, 0)] * (flat.ndim - 1) + [(0, end - flat.shape[-1])])
    rows = lax.slice_in_dim(flat, offset - within, end, axis=-1).reshape(*flat.shape[:-1], length, stride)
    return _sliced(rows, within, inner)


def _unspread(source: Any, shape: Shape, layout: StridedLayout) -> Any:
    """A view as slices, a transpose and flips. The axes along which it only repeats are left out."""
    axes = [(length, stride) for length, stride in zip(shape, layout.strides, strict=True) if stride]
    offset = layout.offset + sum((length - 1) * stride for length, stride in axes if stride < 0)
    order = sorted(range(len(axes)), key=lambda k: -abs(axes[k][1]))
    part = _sliced(source.ravel(), offset, [(axes[k][0], abs(axes[k][1])) for k in order])
    backwards = [k for k, (_, stride) in enumerate(axes) if stride < 0]
    return lax.rev(part.transpose(np.argsort(order).tolist()), backwards)


def _gathered(node: Node, flat: Any, shift: Any) -> Any:
    positions, chooser = _positions(node.shape, node.detail), node.args[1]
    for axis, stride in enumerate(node.detail.strides):
        if stride == 1 and chooser.op == "view" and not chooser.detail.strides[axis]:
            # Whole rows, which XLA copies much faster than their numbers one by one.
            starts = positions.take(0, axis) + lax.index_in_dim(shift, 0, axis, keepdims=False)
            rows = jax.vmap(partial(lax.dynamic_slice_in_dim, flat, slice_size=node.shape[axis]))(
                starts.ravel()
            )
            return jnp.moveaxis(rows.reshape(*starts.shape, -1), -1, axis)
    return flat[positions + shift]


def _view(node: Node, source: Any, shift: Any = None) -> Any:
    if shift is not None:
        return _gathered(node, source.ravel(), shift.astype(int))
    kept = [axis for axis, stride in enumerate(node.detail.strides) if stride]
    return lax.broadcast_in_dim(_unspread(source, node.shape, node.detail), node.shape, kept)


def _update(node: Node, source: Any, value: Any, shift: Any = None) -> Any:
    positions = _positions(value.shape, node.detail)
    if shift is not None:
        return source.ravel().at[positions + shift.astype(int)].set(value).reshape(node.shape)
    if value.ndim:  # The transpose of a slice is a padding, which XLA fuses, as it does not a scatter.
        view = partial(_unspread, shape=value.shape, layout=node.detail)
        (value,) = jax.linear_transpose(view, source.astype(float))(value.astype(float))
    written = np.zeros(node.size, dtype=bool)
    written[positions] = True
    return jnp.where(written.reshape(node.shape), value, source)


def _matrix_product(node: Node, values: Values) -> Any | None:
    """A trace has it as a sum over a product of spread arrays, which XLA would not hand to its BLAS."""
    factors = list(node.args)
    while factors[0].op == "multiply" and factors[0].shape:
        factors[:1] = factors[0].args
    letters, operands, words = string.ascii_letters[: len(node.args[0].shape)], [], []
    for factor in factors:
        if factor.op == "view" and len(factor.args) == 1:
            operands.append(_unspread(values[factor.args[0]], factor.shape, factor.detail))
            words.append("".join(k for k, s in zip(letters, factor.detail.strides, strict=True) if s))
        else:
            operands.append(values[factor])
            words.append(letters if factor.shape else "")
    # For a product of arrays that are each chain's own, XLA's fused loop is the faster.
    shared = [not (factor.args[0] if factor.op == "view" else factor).varies for factor in factors]
    has_matrix = any(is_shared and len(word) > 1 for is_shared, word in zip(shared, words, strict=True))
    whole = any(not is_shared and word == letters for is_shared, word in zip(shared, words, strict=True))
    if whole or not has_matrix or set("".join(words)) != set(letters):
        return None
    kept = "".join(letter for axis, letter in enumerate(letters) if axis not in node.detail)
    # einsum may take such a factor out of the sum. If it is infinite, that turns ∞ − ∞ from NaN into ±∞.
    if any(not is_shared and set(word) <= set(kept) for is_shared, word in zip(shared, words, strict=True)):
        return None
    return jnp.einsum(f"{','.join(words)}->{kept}", *(operand.astype(float) for operand in operands))


def _reduced(node: Node, values: Values) -> Any:
    terms, axes = values[node.args[0]], node.detail
    if node.kind == "b":
        return (jnp.any if node.op == "max" else jnp.all)(terms, axes)
    if node.op == "sum" and terms.size and (product := _matrix_product(node, values)) is not None:
        return product
    if len(axes) == 1 and 0 < terms.shape[axes[0]] <= _FEW_TERMS:
        return reduce(_COMBINES[node.op], jnp.unstack(terms.astype(float), axis=axes[0]))
    return getattr(jnp, node.op)(terms, axes)


def _repeat(node: Node, values: Values) -> Any:
    loop, (rounds, *first) = node.detail, (values[arg] for arg in node.args)

    def goes_on(carry: Any) -> Any:
        return (carry[0] < rounds) & (True if loop.going is None else carry[1][loop.going])

    def one_round(carry: Any) -> Any:
        variables = dict(zip(loop.variables, carry[1], strict=True))
        return carry[0] + 1, replay(loop.results, values | variables | {loop.counter: carry[0]})

    return lax.while_loop(goes_on, one_round, (jnp.zeros(()), first))[1]


def _computed(node: Node, values: Values) -> Any:
    op, arguments = node.op, [values[arg] for arg in node.args]
    if op == "constant":
        return node.detail
    if op == "empty" or not node.size:
        return 0.0
    if op == "view":
        return _view(node, *arguments)
    if op == "update":
        return _update(node, *arguments)
    if op == "result":
        return arguments[0][node.detail]
    if op in REDUCTIONS:
        return _reduced(node, values)
    if not node.is_elementwise:
        raise Untraceable(f"its trace holds a {op}, whose value was not given")
    if op == "positive":
        return arguments[0]
    if op != "where" and not op.startswith("logical"):
        arguments = [argument.astype(int if op in BITWISE else float) for argument in arguments]
    return (_NOT_IN_JNP.get(op) or getattr(jnp, op))(*arguments)


def _typed(node: Node, value: Any) -> Any:
    return jnp.broadcast_to(jnp.asarray(value).astype(bool if node.kind == "b" else float), node.shape)


def replay(outputs: Iterable[Node], given: Mapping[Node, Any]) -> list[Any]:
    """The values of these nodes for one chain, from those of its variables, its noise and its calls."""
    values, outputs = dict(given), list(outputs)
    missing, waiting = set(), list(outputs)
    while waiting:
        if (node := waiting.pop()) not in missing and node not in values:
            missing.add(node)
            waiting += node.args
    for node in sorted(missing, key=lambda node: node.number):
        values[node] = _repeat(node, values) if node.op == "repeat" else _typed(node, _computed(node, values))
    return [values[node] for node in outputs]
