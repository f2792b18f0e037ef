"""Reading and writing parts of a traced array."""

import operator
from typing import Any

import numpy as np

from samplerbench.tracing.graph import Graph, Node, StridedLayout, c_strides, squeezed
from samplerbench.tracing.tracer import ACROSS_CHAINS, Traced, Tracer, assign, broadcast, first_tracer


class Selection(Traced):
    """array[mask], whose length is unknown. It is held whole, and must end in array[mask] = …."""

    def __init__(self, whole: Tracer, mask: Tracer) -> None:
        self.graph, self.whole, self.mask = whole.graph, whole, mask

    def beside(self, value: Any) -> Any:
        """What stands for `value` in an operation with the whole array."""
        if isinstance(value, Selection):
            ours, theirs = ((s.mask.node, s.mask.shape, s.whole.ndim) for s in (self, value))
            fits, value = ours == theirs, value.whole
        else:
            fits = np.ndim(value) <= self.whole.ndim - self.mask.ndim
            fits &= getattr(value, "chain_axis", None) is None
        if not fits:
            self.graph.refuse("it uses array[mask] other than in array[mask] = …")
        return value


def _is_basic(part: object) -> bool:
    plain_integer = isinstance(part, int | np.integer) and not isinstance(part, bool)
    return plain_integer or part is None or part is Ellipsis or isinstance(part, slice)


def _without_ellipsis(parts: list[Any], ndim: int) -> list[Any]:
    missing = ndim - sum(part is not None and part is not Ellipsis for part in parts)
    if missing < 0:
        raise IndexError("too many indices")
    at = next((k for k, part in enumerate(parts) if part is Ellipsis), len(parts))
    return [*parts[:at], *[slice(None)] * missing, *parts[at + 1 :]]


def _basic_view(array: Tracer, parts: list[Any]) -> Tracer:
    offset, shape, strides, chain_axis, axes = array.layout.offset, [], [], None, iter(range(array.ndim))
    for part in parts:
        if part is None:
            shape.append(1)
            strides.append(0)
            continue
        axis = next(axes)
        everything, stride = range(array.shape[axis]), array.layout.strides[axis]
        chosen = everything[part if isinstance(part, slice) else operator.index(part)]
        if axis == array.chain_axis:
            if chosen != everything:
                # A loop over the rows is no proof that the chains interact.
                array.graph.refuse("it picks out some of the chains")
            chain_axis = len(shape)
        if isinstance(chosen, int):
            offset += chosen * stride
        else:
            offset += chosen.start * stride if chosen else 0
            shape.append(len(chosen))
            strides.append(chosen.step * stride)
    layout = StridedLayout(offset, tuple(strides))
    return Tracer(array.graph, array.memory, tuple(shape), chain_axis, layout, array.writeable)


def _masked(array: Tracer, parts: list[Any]) -> Selection | None:
    """Of a view, if the index is a traced mask that is followed at most by slices and integers."""
    mask = parts[0] if parts else None
    if not (isinstance(mask, Tracer) and mask.kind == "b" and mask.shape == array.shape[: mask.ndim]):
        return None
    if mask.chain_axis != array.chain_axis or not all(map(_is_basic, parts[1:])):
        return None
    return Selection(
        _basic_view(array, _without_ellipsis([*[slice(None)] * mask.ndim, *parts[1:]], array.ndim)), mask
    )


def _listed_axis(array: Tracer, parts: list[Any]) -> tuple[int, Any]:
    """The one axis that is indexed by a plain list of integers or truth values, and those as positions."""
    listed = [axis for axis, part in enumerate(parts) if not isinstance(part, slice)]
    if len(listed) != 1 or isinstance(parts[listed[0]], Traced) or np.ndim(parts[listed[0]]) != 1:
        array.graph.refuse("it indexes an array by a traced value or by several lists")
    if listed[0] == array.chain_axis:
        array.graph.refuse("it picks out some of the chains")
    return listed[0], np.arange(array.shape[listed[0]])[parts[listed[0]]]


def _parts(index: Any) -> list[Any]:
    return list(index) if isinstance(index, tuple) else [index]


def getitem(array: Tracer, index: Any) -> Any:
    if (chosen := _masked(array, parts := _parts(index))) is not None:
        return Selection(np.copy(chosen.whole), np.copy(chosen.mask))  # type: ignore[arg-type]
    parts = _without_ellipsis(parts, array.ndim)
    if all(map(_is_basic, parts)):
        view = _basic_view(array, parts)
        return view if view.ndim else np.copy(view)  # NumPy gives a number, and not a view
    axis, positions = _listed_axis(array, parts)
    parts[axis] = slice(None)
    return _gathered(array.graph, _basic_view(array, parts), positions, axis)


def setitem(array: Tracer, index: Any, value: Any) -> None:
    if (chosen := _masked(array, parts := _parts(index))) is not None:
        view, mask = chosen.whole, chosen.mask
        assign(view, np.where(mask[(..., *[None] * (view.ndim - mask.ndim))], chosen.beside(value), view))
        return
    parts = _without_ellipsis(parts, array.ndim)
    if all(map(_is_basic, parts)):
        assign(_basic_view(array, parts), value)
        return
    axis, positions = _listed_axis(array, parts)
    parts[axis] = slice(None)
    view, before = _basic_view(array, parts), [slice(None)] * axis
    shape = (*view.shape[:axis], len(positions), *view.shape[axis + 1 :])
    values: Any = np.copy(broadcast(array.graph, value, shape, view.chain_axis))
    for k, position in enumerate(positions):
        view[(*before, position)] = values[(*before, k)]


def _gathered(graph: Graph, array: Any, positions: Any, axis: int) -> Tracer:
    """np.take for positions within range."""
    array = array if isinstance(array, Tracer) else broadcast(graph, array, array.shape, None)
    array = np.copy(array)  # whose memory is laid out plainly
    if axis == array.chain_axis:
        graph.refuse(ACROSS_CHAINS, "other chains")
    before, after, added = array.shape[:axis], array.shape[axis + 1 :], np.ndim(positions)
    shape, strides = (*before, *np.shape(positions), *after), array.layout.strides
    chain_axis = array.chain_axis
    if chain_axis is not None and chain_axis > axis:
        chain_axis += added - 1
    if getattr(positions, "chain_axis", None) is not None:
        chain_axis = axis + positions.chain_axis
    shifts = positions * float(strides[axis])
    shift = broadcast(graph, shifts[(..., *[None] * len(after))] if added else shifts, shape, chain_axis)
    if shift.operand.varies and array.node.varies:
        graph.refuse("it indexes an array of each chain at positions of each chain")
    layout = StridedLayout(0, (*strides[:axis], *[0] * added, *strides[axis + 1 :]))
    view = Tracer(graph, array.memory, shape, chain_axis, layout)
    node = graph.view(array.node, squeezed(view.own_shape), view.node_layout, shift.operand)
    return Tracer.of(graph, node, view.own_shape, chain_axis)


def take(array: Any, positions: Any, axis: int = 0) -> Any:
    """`np.take(array, positions, axis, mode="clip")`, which is traced even if only the positions are.

    A plain array cannot be indexed by a traced one, since NumPy does not hand that operation over.
    """
    if (tracer := first_tracer([array, positions])) is None:
        return np.take(array, positions, axis, mode="clip")
    return _gathered(tracer.graph, array, _clipped(positions, array.shape[axis]), axis % array.ndim)


def put(array: Any, position: Any, value: Any) -> Any:
    """A copy of `array` with `value` at [:, position]. All chains share the position, which is clipped."""
    array, position = np.copy(array), _clipped(position, array.shape[1])
    if not isinstance(position, Tracer):
        array[:, position] = value
        return array
    if position.ndim or position.node.varies:
        array.graph.refuse("it writes to an array at positions of each chain")
    shift: Node = (position * float(c_strides(array.own_shape)[0])).node
    assign(array[:, 0], value, shift)
    return array


def _clipped(positions: Any, length: int) -> Any:
    # By comparisons, which also put a NaN within range.
    return np.where(positions > 0, np.where(positions < length, positions, length - 1), 0)


Traced.handlers |= {"getitem": getitem, "setitem": setitem}
