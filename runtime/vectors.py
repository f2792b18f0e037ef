"""LLVM's values with Python's operators, and the few statements that kernels are made of."""

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

from llvmlite import ir

FLOAT, INTEGER, TRUTH, POINTER = ir.DoubleType(), ir.IntType(64), ir.IntType(1), ir.PointerType()
VOID = ir.VoidType()


@cache
def vector_of(element: Any, lanes: int | None) -> Any:
    """None stands for a scalar."""
    return element if lanes is None else ir.VectorType(element, lanes)


class _Literal(NamedTuple):
    """A constant as LLVM reads it. llvmlite's own would spell out each lane of a vector."""

    type: Any
    text: str

    def get_reference(self) -> str:
        return self.text


def _operator(
    on_floats: str | None, on_integers: str | None, swapped: bool = False
) -> Callable[..., "Value"]:
    def apply(self: "Value", other: "Value | float") -> "Value":
        a, b = self.aligned(other)[:: -1 if swapped else 1]
        instruction = getattr(self.code.builder, str(on_floats if self.element is FLOAT else on_integers))
        return Value(self.code, instruction(a.raw, b.raw), a.element, a.lanes)

    return apply


def _comparison(symbol: str) -> Callable[..., "Value"]:
    def compare(self: "Value", other: "Value | float") -> "Value":
        (a, b), builder = self.aligned(other), self.code.builder
        of_floats = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered  # as IEEE 754 has it
        instruction = of_floats if self.element is FLOAT else builder.icmp_signed
        return Value(self.code, instruction(symbol, a.raw, b.raw), TRUTH, a.lanes)

    return compare


class Value:
    """A float, an integer or a truth value, or a vector of them. A scalar spreads over a vector."""

    __slots__ = ("code", "element", "lanes", "raw")

    def __init__(self, code: "Code", raw: Any, element: Any, lanes: int | None = None) -> None:
        self.code, self.raw, self.element, self.lanes = code, raw, element, lanes

    __add__ = __radd__ = _operator("fadd", "add")
    __mul__ = __rmul__ = _operator("fmul", "mul")
    __sub__, __rsub__ = _operator("fsub", "sub"), _operator("fsub", "sub", swapped=True)
    __truediv__, __floordiv__ = _operator("fdiv", None), _operator(None, "sdiv")
    __and__, __or__, __xor__ = _operator(None, "and_"), _operator(None, "or_"), _operator(None, "xor")
    __lshift__, __rshift__ = _operator(None, "shl"), _operator(None, "ashr")
    shifted_down = _operator(None, "lshr")  # with zeros from the left, and not the sign
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    equals, differs = map(_comparison, ("==", "!="))

    def __neg__(self) -> "Value":
        return Value(self.code, self.code.builder.fneg(self.raw), FLOAT, self.lanes)

    def __abs__(self) -> "Value":
        return self.code.intrinsic("fabs", self)

    def spread(self, lanes: int | None) -> "Value":
        if lanes is None or self.lanes is not None:
            return self
        builder, index = self.code.builder, ir.IntType(32)
        nothing = ir.Constant(vector_of(self.element, lanes), ir.Undefined)
        first = builder.insert_element(nothing, self.raw, index(0))
        zeros = ir.Constant(vector_of(index, lanes), None)
        return Value(self.code, builder.shuffle_vector(first, nothing, zeros), self.element, lanes)

    def aligned(self, other: "Value | float") -> tuple["Value", "Value"]:
        if not isinstance(other, Value):
            return self, self.code.constant(other, self.element, self.lanes)
        return self.spread(other.lanes), other.spread(self.lanes)

    def where(self, chosen: "Value | float", otherwise: "Value | float") -> "Value":
        if isinstance(chosen, Value):
            a, b = chosen.spread(self.lanes).aligned(otherwise)
        else:
            b = otherwise if isinstance(otherwise, Value) else self.code.constant(otherwise, FLOAT)
            b, a = b.spread(self.lanes).aligned(chosen)
        return Value(self.code, self.code.builder.select(self.raw, a.raw, b.raw), a.element, a.lanes)

    def to(self, element: Any) -> "Value":
        """The same number in another type."""
        if element is self.element:
            return self
        if element is TRUTH:
            return self.differs(0)
        if self.element is TRUTH:
            return self.where(self.code.constant(1, element), 0)
        convert = self.code.builder.sitofp if element is FLOAT else self.code.builder.fptosi
        return Value(self.code, convert(self.raw, vector_of(element, self.lanes)), element, self.lanes)

    def bits_as(self, element: Any) -> "Value":
        raw = self.code.builder.bitcast(self.raw, vector_of(element, self.lanes))
        return Value(self.code, raw, element, self.lanes)

    def any(self) -> "Value":
        mask = self.code.builder.bitcast(self.raw, ir.IntType(self.lanes))
        return Value(self.code, self.code.builder.icmp_unsigned("!=", mask, mask.type(0)), TRUTH)

    def lane(self, k: int) -> "Value":
        if self.lanes is None:
            return self
        return Value(self.code, self.code.builder.extract_element(self.raw, INTEGER(k)), self.element)

    def picked(self, lanes: Sequence[int], other: "Value | None" = None) -> "Value":
        """A vector of these lanes. Those of `other` are numbered after its own."""
        mask = ir.Constant(vector_of(ir.IntType(32), len(lanes)), list(lanes))
        raw = self.code.builder.shuffle_vector(self.raw, (other or self).raw, mask)
        return Value(self.code, raw, self.element, len(lanes))


def transposed(rows: list[Value]) -> list[Value]:
    """Of a square of vectors, whose side is a power of two. Each round swaps blocks across the diagonal."""
    side, rows = len(rows), list(rows)
    for block in (1 << bit for bit in range(side.bit_length() - 1)):
        low = [side + k - block if k & block else k for k in range(side)]
        for first in (k for k in range(side) if not k & block):
            upper, lower = rows[first], rows[first + block]
            rows[first] = upper.picked(low, lower)
            rows[first + block] = upper.picked([k + block for k in low], lower)
    return rows


class Pointer:
    """To numbers of eight bytes."""

    def __init__(self, code: "Code", raw: Any) -> None:
        self.code, self.raw = code, raw

    def __add__(self, offset: Value | int) -> "Pointer":
        if isinstance(offset, int) and not offset:
            return self
        index = offset.raw if isinstance(offset, Value) else INTEGER(offset)
        return Pointer(self.code, self.code.builder.gep(self.raw, [index], source_etype=FLOAT))

    def load(self, lanes: int | None = None, element: Any = FLOAT) -> Value:
        raw = self.code.builder.load(self.raw, align=8, typ=vector_of(element, lanes))
        return Value(self.code, raw, element, lanes)

    def store(self, value: Value) -> None:
        self.code.builder.store(value.raw, self.raw, align=8)


class Local:
    """A variable that can be assigned in a loop or a branch."""

    def __init__(self, first: Value) -> None:
        self._first, builder = first, first.code.builder
        with builder.goto_entry_block():
            self._slot = builder.alloca(first.raw.type)
        self.set(first)

    def set(self, value: Value) -> None:
        value.code.builder.store(value.spread(self._first.lanes).raw, self._slot)

    def get(self) -> Value:
        first = self._first
        return Value(first.code, first.code.builder.load(self._slot), first.element, first.lanes)


class Code:
    """A function that is being written. What one of its pointers writes, no other reaches."""

    def __init__(self, module: Any, name: str, parameters: Sequence[Any], result: Any = VOID) -> None:
        self.module, self.function = module, ir.Function(module, ir.FunctionType(result, parameters), name)
        self.function.attributes.add("nounwind")
        self.builder = ir.IRBuilder(self.function.append_basic_block())
        body = self.function.append_basic_block()
        self.builder.branch(body)
        self.builder.position_at_end(body)
        self.arguments: list[Any] = []
        for argument in self.function.args:
            if argument.type is POINTER:
                argument.add_attribute("noalias")
                self.arguments.append(Pointer(self, argument))
            else:
                element = getattr(argument.type, "element", argument.type)
                self.arguments.append(Value(self, argument, element, getattr(argument.type, "count", None)))

    def constant(self, number: float, element: Any = INTEGER, lanes: int | None = None) -> Value:
        text = f"0x{struct.pack('>d', number).hex()}" if element is FLOAT else str(int(number))
        text = text if lanes is None else f"splat ({element} {text})"
        return Value(self, _Literal(vector_of(element, lanes), text), element, lanes)

    def _declared(self, name: str, result: Any, parameters: Sequence[Any]) -> Any:
        known = self.module.globals.get(name)
        return known or ir.Function(self.module, ir.FunctionType(result, parameters), name)

    def intrinsic(self, name: str, first: Value, *others: Value | float) -> Value:
        """One of LLVM's, whose arguments and result have one type."""
        lanes = next((v.lanes for v in (first, *others) if isinstance(v, Value) and v.lanes), None)
        first = first.spread(lanes)
        raws = [first.raw, *(first.aligned(other)[1].raw for other in others)]
        suffix = f"{f'v{lanes}' if lanes else ''}{first.element.intrinsic_name}"
        function = self._declared(f"llvm.{name}.{suffix}", first.raw.type, [raw.type for raw in raws])
        return Value(self, self.builder.call(function, raws), first.element, lanes)

    def by_lane(self, lanes: int | None, scalar: Callable[[int], Value]) -> Value:
        """A vector of floats, made one lane at a time."""
        if lanes is None:
            return scalar(0)
        raw = ir.Constant(vector_of(FLOAT, lanes), ir.Undefined)
        for k in range(lanes):
            raw = self.builder.insert_element(raw, scalar(k).raw, INTEGER(k))
        return Value(self, raw, FLOAT, lanes)

    def from_c_library(self, name: str, *arguments: Value) -> Value:
        function = self._declared(name, FLOAT, [FLOAT] * len(arguments))
        return self.by_lane(
            next((argument.lanes for argument in arguments if argument.lanes), None),
            lambda k: Value(self, self.builder.call(function, [a.lane(k).raw for a in arguments]), FLOAT),
        )

    def call(self, callee: Any, *arguments: Value | Pointer | int, result: Any = VOID) -> Any:
        """`callee` is a function of this module, or the address of one."""
        raws = [INTEGER(a) if isinstance(a, int) else a.raw for a in arguments]
        if not isinstance(callee, ir.Function):
            signature = ir.FunctionType(result, [raw.type for raw in raws])
            address = INTEGER(callee) if isinstance(callee, int) else callee.raw
            callee = self.builder.inttoptr(address, signature.as_pointer())
        return self.builder.call(callee, raws)

    def copy(self, destination: Pointer, source: Pointer, count: Value | int) -> None:
        memcpy = self._declared("llvm.memcpy.p0.p0.i64", VOID, [POINTER, POINTER, INTEGER, TRUTH])
        self.call(memcpy, destination, source, count * 8, self.constant(0, TRUTH))

    @contextmanager
    def loop(
        self, count: Value | int, step: int = 1, going: Callable[[], Value] | None = None
    ) -> Iterator[Value]:
        """`for k in range(0, count, step)`, for as long as `going()` is true."""
        builder, counter = self.builder, Local(self.constant(0))
        test, body, after = (self.function.append_basic_block() for _ in range(3))
        builder.branch(test)
        builder.position_at_end(test)
        k = counter.get()
        builder.cbranch((k < count if going is None else (k < count) & going()).raw, body, after)
        builder.position_at_end(body)
        yield k
        counter.set(k + step)
        builder.branch(test)
        builder.position_at_end(after)

    def when(self, condition: Value) -> Any:
        return self.builder.if_then(condition.raw)
