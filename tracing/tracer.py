"""The stand-in for an array. NumPy hands it each operation, by its own protocols."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from samplerbench.tracing.graph import Graph, Kind, Node, Shape, StridedLayout, c_strides, squeezed

DTYPES = {"b": np.dtype(bool), "i": np.dtype(np.int64), "f": np.dtype(np.float64)}
ACROSS_CHAINS = "it combines different chains"

# Methods of an array that are NumPy's functions of the same name.
_METHODS = frozenset(
    {"all", "any", "clip", "copy", "diagonal", "dot", "max", "mean", "min", "prod", "ravel", "squeeze"}
    | {"cumsum", "repeat", "round", "std", "sum", "swapaxes", "take", "trace", "var"}
)


@dataclass(slots=True)
class SharedBuffer:
    """What an array shares with its views. Writing to one of them replaces the node."""

    node: Node
    depth: int  # of the loop in which the array was made


class Traced(NDArrayOperatorsMixin):
    """Anything that has no value while a function is traced."""

    is_traced = True  # for code that lies below this folder
    graph: Graph
    # Filled in by `ufuncs` and `functions`: what to do for a ufunc, by its name, and for any other function.
    handlers: ClassVar[dict[object, Callable[..., Any]]] = {}

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return self.handlers[np.ufunc](self.graph, ufunc, method, inputs, options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function not in self.handlers or not all(kind in (Tracer, np.ndarray) for kind in types):
            self.graph.refuse(f"it calls {function.__module__}.{function.__name__}, which is not traced")
        return self.handlers[function](*arguments, **options)

    def __bool__(self) -> bool:
        self.graph.refuse("it branches in Python on a traced value; np.where would be compiled", "branch")

    def _needs_value(self, *_: object, **__: object) -> NoReturn:
        self.graph.refuse("it turns a traced value into a plain array or number, as math and np.asarray do")

    __array__ = __float__ = __int__ = __index__ = __complex__ = __round__ = _needs_value
    __format__ = __str__ = __reduce_ex__ = _needs_value

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name not in _METHODS:
            self.graph.refuse(f"it uses .{name} of an array, which is not traced")
        return lambda *arguments, **options: getattr(np, name)(self, *arguments, **options)


class Tracer(Traced):
    """An array whose axis `chain_axis` counts the chains. Nodes know nothing of that axis."""

    def __init__(
        self,
        graph: Graph,
        memory: SharedBuffer,
        shape: Shape,
        chain_axis: int | None,
        layout: StridedLayout,
        writeable: bool = True,
    ) -> None:
        self.graph, self.memory, self.shape, self.chain_axis = graph, memory, shape, chain_axis
        self.layout, self.writeable = layout, writeable

    @classmethod
    def of(cls, graph: Graph, node: Node, shape: Shape, chain_axis: int | None = 0) -> "Tracer":
        """A new array. `shape` is that of one chain, and the chains are put in as the axis `chain_axis`."""
        node, strides = graph.spread(node, squeezed(shape)), c_strides(shape)
        if chain_axis is not None:
            shape = (*shape[:chain_axis], graph.chains, *shape[chain_axis:])
            strides = (*strides[:chain_axis], 0, *strides[chain_axis:])
        return cls(graph, SharedBuffer(node, graph.depth), shape, chain_axis, StridedLayout(0, strides))

    @property
    def own_shape(self) -> Shape:
        """That of one chain."""
        return _without(self.shape, self.chain_axis)

    @property
    def node_axes(self) -> list[int]:
        """The axes that a node has too."""
        return [axis for axis, length in enumerate(self.shape) if axis != self.chain_axis and length != 1]

    @property
    def node_layout(self) -> StridedLayout:
        return _as_node(self.shape, self.chain_axis, self.layout)[1]

    @property
    def operand(self) -> Node:
        """The present value. It is a scalar if it is one spread over the array."""
        return self.graph.view(self.memory.node, *_as_node(self.shape, self.chain_axis, self.layout))

    @property
    def node(self) -> Node:
        return self.graph.spread(self.operand, squeezed(self.own_shape))

    @property
    def kind(self) -> Kind:
        return self.memory.node.kind

    @property
    def dtype(self) -> np.dtype[Any]:
        return DTYPES[self.kind]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:
        if self.graph.decide is None or self.size > 1:
            return super().__bool__()
        return self.graph.decide(self.node, True)

    def __iter__(self) -> Iterator["Tracer"]:
        return (self[k] for k in range(len(self)))

    def __repr__(self) -> str:
        return f"<traced array of shape {self.shape}>"

    def with_axes(self, axes: Sequence[int | None]) -> "Tracer":
        """A view with these axes in this order. None is a new one, and one that is left out has length 1."""
        if self.chain_axis is not None and self.chain_axis not in axes:
            self.graph.refuse("it drops the axis of the chains")
        shape = tuple(1 if axis is None else self.shape[axis] for axis in axes)
        strides = tuple(0 if axis is None else self.layout.strides[axis] for axis in axes)
        chain_axis = None if self.chain_axis is None else axes.index(self.chain_axis)
        layout = StridedLayout(self.layout.offset, strides)
        return Tracer(self.graph, self.memory, shape, chain_axis, layout, self.writeable)

    @property
    def T(self) -> "Tracer":
        return self.with_axes(range(self.ndim)[::-1])

    @property
    def mT(self) -> Any:
        return np.swapaxes(self, -1, -2)

    def transpose(self, *axes: Any) -> Any:
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def reshape(self, *shape: Any) -> Any:
        return np.reshape(self, shape[0] if len(shape) == 1 else shape)

    def fill(self, value: Any) -> None:
        assign(self, value)

    def flatten(self) -> Any:
        return np.copy(np.ravel(self))

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        return self.handlers[np.astype](self, dtype, copy=copy)

    def __getitem__(self, index: Any) -> Any:
        return self.handlers["getitem"](self, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        self.handlers["setitem"](self, index, value)


def _without(shape: Shape, axis: int | None) -> Shape:
    return shape if axis is None else shape[:axis] + shape[axis + 1 :]


def _as_node(shape: Shape, chain_axis: int | None, layout: StridedLayout) -> tuple[Shape, StridedLayout]:
    """The shape and the layout without the axis of the chains, and without axes of length 1."""
    shape, strides = _without(shape, chain_axis), _without(layout.strides, chain_axis)
    if 1 not in shape:
        return shape, StridedLayout(layout.offset, strides)
    kept = tuple(stride for stride, length in zip(strides, shape, strict=True) if length != 1)
    return squeezed(shape), StridedLayout(layout.offset, kept)


def shape_of(value: Any) -> Shape:
    return value.shape if isinstance(value, Tracer | np.ndarray) else np.shape(value)


def first_tracer(values: Sequence[Any]) -> Tracer | None:
    return next((value for value in values if isinstance(value, Tracer)), None)


def chain_axis_among(values: Sequence[Any], ndim: int) -> int | None:
    """Where the chains lie once these arrays are broadcast to `ndim` axes."""
    with_chains = [v for v in values if isinstance(v, Tracer) and v.chain_axis is not None]
    axes = {value.chain_axis + ndim - value.ndim for value in with_chains}  # type: ignore[operator]
    if len(axes) > 1:
        with_chains[0].graph.refuse(ACROSS_CHAINS, "other chains")
    return axes.pop() if axes else None


def _from_array(graph: Graph, value: Any, shape: Shape, chain_axis: int | None) -> Tracer:
    array = np.broadcast_to(value, shape)
    array = array[tuple(slice(None if stride else 1) for stride in array.strides)]
    if chain_axis is not None and array.shape[chain_axis] > 1:
        first = array.take([0], axis=chain_axis)
        if not ((array == first) | ((array != array) & (first != first))).all():
            graph.refuse("it uses a plain array that differs from chain to chain")
        array = first
    return Tracer.of(graph, graph.constant(array), array.shape, None)


def broadcast(graph: Graph, value: Any, shape: Shape, chain_axis: int | None) -> Tracer:
    """A tracer, an array or a number as a view of this whole shape, with the chains on this axis."""
    if not isinstance(value, Tracer):
        value = _from_array(graph, value, shape, chain_axis)
    if value.shape == shape and value.chain_axis == chain_axis:
        return value  # type: ignore[no-any-return]
    if np.broadcast_shapes(value.shape, shape) != shape:
        raise ValueError(f"could not broadcast shape {value.shape} to {shape}")
    added = len(shape) - value.ndim
    kept = zip(value.shape, value.layout.strides, strict=True)
    strides = (*[0] * added, *(stride if length > 1 else 0 for length, stride in kept))
    if chain_axis_among([value], len(shape)) not in (None, chain_axis):
        graph.refuse(ACROSS_CHAINS, "other chains")
    if chain_axis is not None and (strides[chain_axis] or shape[chain_axis] != graph.chains):
        graph.refuse("it lines up the chains with another axis")
    return Tracer(graph, value.memory, shape, chain_axis, StridedLayout(value.layout.offset, strides), False)


def elementwise(graph: Graph, op: str, values: Sequence[Any], kind: Kind) -> Tracer:
    shapes = {shape for shape in map(shape_of, values) if shape}
    shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    chain_axis = chain_axis_among(values, len(shape))
    operands = tuple(
        graph.constant(value)
        if isinstance(value, float | int | np.generic)
        else broadcast(graph, value, shape, chain_axis).operand
        for value in values
    )
    own_shape = _without(shape, chain_axis)
    return Tracer.of(graph, graph.apply(op, operands, squeezed(own_shape), kind), own_shape, chain_axis)


def assign(array: Tracer, value: Any, shift: Node | None = None) -> None:
    """array[...] = value, which all arrays that share its memory then see."""
    graph, memory = array.graph, array.memory
    if not array.writeable or memory.depth != graph.depth:
        graph.refuse("it writes to an argument, or to a reshaped or broadcast array")
    value = broadcast(graph, value, array.shape, array.chain_axis)
    if value.kind != array.kind:
        value = broadcast(graph, value.astype(array.dtype), array.shape, array.chain_axis)
    old, shape, layout = memory.node, squeezed(array.own_shape), array.node_layout
    if shift is None and (shape, layout) == (old.shape, (0, c_strides(shape))):
        memory.node = value.node
    elif array.size and (value.memory is not memory or value.layout != array.layout or shift is not None):
        new = value.node
        args = (graph.stored(old, old.shape), new, *([] if shift is None else [shift]))
        memory.node = graph.apply("update", args, old.shape, old.kind, layout)
        if array.kind == "i":
            memory.node.magnitude = max(old.magnitude, new.magnitude)
