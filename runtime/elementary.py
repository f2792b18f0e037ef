"""Each elementwise operation of a trace, on vectors.

Arithmetic is NumPy's to the bit. The common transcendental functions are written out here, since the C
library takes one number at a time. They are within a few units in the last place.
"""

import math
import operator
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

from numpy.polynomial import Chebyshev, Polynomial

from samplerbench.runtime.vectors import FLOAT, INTEGER, TRUTH, Code, Local, Value
from samplerbench.tracing.split_mix import SPLIT_MIX_ROUNDS, SPLIT_MIX_STEP
from samplerbench.tracing.ufuncs import BITWISE

MANTISSA = 52
BITS_OF_ONE = 1023 << MANTISSA
_BITS_OF_SQRT_HALF = 0x3FE6A09E667F3BCD
LN2 = math.log(2)
# ln 2 split so that an integer times the first part is exact.
LN2_HIGH, LN2_LOW = float.fromhex("0x1.62e42feep-1"), float.fromhex("0x1.a39ef35793c76p-33")
# π/2 likewise, for integers below 2²⁰, and in enough parts for the numbers that lie nearest its multiples.
_HALF_PI = tuple(map(float.fromhex, ("0x1.921fb544p0", "0x1.0b4611a6p-34", "0x1.3198a2e037073p-69")))
_LARGEST_REDUCED = 1e6
ROUNDER = 1.5 * 2.0**MANTISSA  # adding it leaves the nearest integer in the low bits
_BITS_OF_ROUNDER = 0x4338 << 48


def _economised(taylor: Iterable[float], low: float, high: float, terms: int) -> tuple[float, ...]:
    """Fewer coefficients that do as well between `low` and `high`, highest power first.

    What is taken away is a sum of Chebyshev polynomials, which are the smallest there for their degree.
    """
    series = Polynomial(list(taylor))
    while len(series) > terms:
        smallest = Chebyshev.basis(series.degree(), [low, high]).convert(kind=Polynomial)
        series = (series - smallest * (series.coef[-1] / smallest.coef[-1])).truncate(len(series) - 1)
    return tuple(series.coef[::-1].tolist())


@cache
def coefficients(name: str) -> tuple[float, ...]:
    """Of 2 atanh(x)/x, sin(x)/x and cos x in x², and of (eˣ − 1)/x. The constant term is exact."""
    octant, factorial = (math.pi / 4) ** 2, math.factorial
    if name == "atanh":
        return *_economised((2 / (2 * k + 1) for k in range(1, 11)), 0, (3 - 8**0.5) ** 2, 7), 2.0
    if name == "exp":
        return *_economised((1 / factorial(k) for k in range(2, 14)), -LN2 / 2, LN2 / 2, 10), 1.0
    if name == "sin":
        return *_economised(((-1) ** k / factorial(2 * k + 1) for k in range(1, 9)), 0, octant, 6), 1.0
    return *_economised(((-1) ** k / factorial(2 * k) for k in range(1, 9)), 0, octant, 7), 1.0


def multiply_add(a: Value, b: Value | float, c: Value | float) -> Value:
    return a.code.intrinsic("fmuladd", a, b, c)


def polynomial(name: str, x: Value) -> Value:
    """By Estrin's scheme, in pairs of pairs, since few chains would wait on each term of Horner's."""
    constant, *terms = coefficients(name)[::-1]
    power, parts = x, [x.code.constant(term, FLOAT, x.lanes) for term in terms]
    while len(parts) > 1:
        odd = parts[-1:] if len(parts) % 2 else []
        parts = [
            multiply_add(high, power, low) for low, high in zip(parts[::2], parts[1::2], strict=False)
        ] + odd
        power = power * power
    return multiply_add(parts[0], x, constant)  # last, so that its rounding is the only one that counts


def _power_of_two(exponent: Value) -> Value:
    return ((exponent + 1023) << MANTISSA).bits_as(FLOAT)


def log_positive(x: Value, rounded_off: Value | None = None) -> Value:
    """For a finite x ≥ 2⁻¹⁰²², unchecked: x = 2ᵉ(1 + f), and log(1 + f) = 2 atanh(f/(2 + f))."""
    bits = x.bits_as(INTEGER)
    exponent = (bits - _BITS_OF_SQRT_HALF) >> MANTISSA
    f = (bits - (exponent << MANTISSA)).bits_as(FLOAT) - 1.0
    if rounded_off is not None:
        f = (x < 2.0**MANTISSA).where(multiply_add(rounded_off, _power_of_two(0 - exponent), f), f)
    ratio = f / (f + 2.0)
    # The exponent becomes a float through its bits, since AVX2 cannot convert 64-bit integers.
    scale = (exponent + _BITS_OF_ROUNDER).bits_as(FLOAT) - ROUNDER
    return multiply_add(scale, LN2, ratio * polynomial("atanh", ratio * ratio))


def _at_edges_of_log(x: Value, value: Value) -> Value:
    return (x > 0).where((x < math.inf).where(value, x), x.equals(0).where(-math.inf, math.nan))


def _log(x: Value) -> Value:
    tiny = x < 2.0**-1022
    return _at_edges_of_log(x, log_positive(tiny.where(x * 2.0**54, x)) - tiny.where(54 * LN2, 0.0))


def _log1p(x: Value) -> Value:
    total = x + 1.0
    tiny = abs(x) < 2.0**-60  # where half of x could be lost, as a subnormal number
    return tiny.where(x, _at_edges_of_log(total, log_positive(total, x - (total - 1.0))))


def _split_exp(x: Value, least: float) -> tuple[Value, Value]:
    """eˣ = 2ᵏ(1 + p), as p and k. NaN stays NaN."""
    x = (x > 710.0).where(710.0, x)
    x = (x < least).where(least, x)
    shifted = multiply_add(x, 1 / LN2, ROUNDER)
    whole = shifted - ROUNDER
    rest = multiply_add(whole, -LN2_LOW, multiply_add(whole, -LN2_HIGH, x))
    return rest * polynomial("exp", rest), shifted.bits_as(INTEGER) - _BITS_OF_ROUNDER


def _exp(x: Value) -> Value:
    p, k = _split_exp(x, -746.0)
    half = k >> 1  # two factors reach overflow and the subnormal numbers, which one cannot
    factor = _power_of_two(half)
    return multiply_add(p, factor, factor) * _power_of_two(k - half)


def _expm1(x: Value) -> Value:
    p, k = _split_exp(x, -40.0)
    half = _power_of_two(k - 1)
    return k.equals(0).where(p, 2.0 * multiply_add(p, half, half - 0.5))


def _tanh(x: Value) -> Value:
    e = _expm1(-2.0 * abs(x))
    return x.code.intrinsic("copysign", e / (e + 2.0), x)


def _sine_or_cosine(name: str, x: Value) -> Value:
    """sin x or cos x, from x = kπ/2 + r with |r| ≤ π/4. The C library takes angles too large for that."""
    shifted = multiply_add(x, 2 / math.pi, ROUNDER)
    rest, quarter = x, shifted.bits_as(INTEGER) + int(name == "cos")
    for part in _HALF_PI:
        rest = multiply_add(shifted - ROUNDER, -part, rest)
    square = rest * rest
    value = (quarter & 1).equals(0).where(rest * polynomial("sin", square), polynomial("cos", square))
    result, large = Local((quarter & 2).equals(0).where(value, -value)), abs(x) > _LARGEST_REDUCED
    with x.code.when(large if x.lanes is None else large.any()):
        result.set(large.where(x.code.from_c_library(name, x), result.get()))
    return result.get()


def _split_uniform(key: Value, count: Value) -> Value:
    word = key.bits_as(INTEGER) + count.to(INTEGER) * SPLIT_MIX_STEP
    for shift, factor in SPLIT_MIX_ROUNDS:
        word = (word ^ word.shifted_down(shift)) * factor
    return (word.shifted_down(12) | BITS_OF_ONE).bits_as(FLOAT) - 1.0


def _intrinsic(name: str) -> Callable[..., Value]:
    return lambda first, *others: first.code.intrinsic(name, first, *others)


_WRITTEN_OUT: dict[str, Callable[[Value], Value]] = {
    **{"exp": _exp, "expm1": _expm1, "log": _log, "log1p": _log1p, "tanh": _tanh},
    **{name: partial(_sine_or_cosine, name) for name in ("sin", "cos")},
}
_OPERATIONS: dict[str, Callable[..., Value]] = {
    **{"add": operator.add, "subtract": operator.sub, "multiply": operator.mul, "divide": operator.truediv},
    **{"negative": operator.neg, "absolute": abs, "split_uniform": _split_uniform},
    **{"less": operator.lt, "less_equal": operator.le, "greater": operator.gt, "greater_equal": operator.ge},
    **{"equal": Value.equals, "not_equal": Value.differs},
    **{name: _intrinsic(name) for name in ("sqrt", "floor", "ceil", "trunc", "rint", "copysign")},
    "minimum": lambda a, b: ((a < b) | a.differs(a)).where(a, b),
    "maximum": lambda a, b: ((a > b) | a.differs(a)).where(a, b),
    **dict.fromkeys(("logical_and", "bitwise_and"), operator.and_),
    **dict.fromkeys(("logical_or", "bitwise_or"), operator.or_),
    **dict.fromkeys(("logical_xor", "bitwise_xor"), operator.xor),
    "logical_not": lambda a: a ^ 1,
    "left_shift": operator.lshift,
    "right_shift": lambda a, b: a >> (b < 63).where(b, 63),
    "bitwise_count": lambda a: a.code.intrinsic("ctpop", (a < 0).where(0 - a, a)),
}


def cost_of(op: str) -> int:
    """About how many instructions an operation takes."""
    return 1 if op in _OPERATIONS or op in ("where", "positive") else 25


def _shared(name: str, x: Value) -> Value:
    """Written once in a module, however often it is used."""
    label = f"{name}.{x.lanes}"
    if label not in x.code.module.globals:
        code = Code(x.code.module, label, [x.raw.type], x.raw.type)
        code.function.linkage = "internal"
        code.function.attributes.add("alwaysinline")
        code.builder.ret(_WRITTEN_OUT[name](code.arguments[0]).raw)
    return Value(x.code, x.code.call(x.code.module.globals[label], x), FLOAT, x.lanes)


def apply(op: str, arguments: list[Value]) -> Value:
    """The result is a truth value or a float. Integers are held as floats."""
    if op == "positive":
        return arguments[0]
    if op == "where":
        condition, a, b = arguments
        element: Any = TRUTH if a.element is b.element is TRUTH else FLOAT
        return condition.to(TRUTH).where(a.to(element), b.to(element))
    if op in BITWISE:
        return _OPERATIONS[op](*(argument.to(INTEGER) for argument in arguments)).to(FLOAT)
    arguments = [argument.to(TRUTH if op.startswith("logical") else FLOAT) for argument in arguments]
    if op in _WRITTEN_OUT:
        return _shared(op, *arguments)
    if op in _OPERATIONS:
        return _OPERATIONS[op](*arguments)
    return arguments[0].code.from_c_library({"power": "pow"}.get(op, op.replace("arc", "a")), *arguments)
