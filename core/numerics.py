"""Elementary functions for kernels. Calls to the C library stop a loop from vectorising; these do not.

Each is within a few units in the last place of the true value.
"""

import math
from collections.abc import Iterable

from numpy.polynomial import Chebyshev, Polynomial

from samplerbench.core.compiled import bits_of, from_bits, inlined

_MANTISSA = 52
_LN2 = math.log(2)
# ln 2 split so that an integer times the first part is exact.
_LN2_HIGH = float.fromhex("0x1.62e42feep-1")
_LN2_LOW = float.fromhex("0x1.a39ef35793c76p-33")
_ROUNDER = 1.5 * 2.0**_MANTISSA  # adding it leaves the nearest integer in the low bits
_BITS_OF_SQRT_HALF = 0x3FE6A09E667F3BCD
_SMALLEST_NORMAL = 2.0**-1022


def _economised(taylor: Iterable[float], low: float, high: float, terms: int) -> tuple[float, ...]:
    """Fewer coefficients that do as well between `low` and `high`, highest power first.

    What is taken away is a sum of Chebyshev polynomials, which are the smallest there for their degree.
    """
    series = Polynomial(list(taylor))
    while len(series) > terms:
        smallest = Chebyshev.basis(series.degree(), [low, high]).convert(kind=Polynomial)
        series = (series - smallest * (series.coef[-1] / smallest.coef[-1])).truncate(len(series) - 1)
    return tuple(series.coef[::-1].tolist())


# The leading terms are kept as they are, so that log 1, exp 0 and cos 0 are exact.
_OCTANT = (math.pi / 4) ** 2
_ATANH = (*_economised((2 / (2 * k + 1) for k in range(1, 11)), 0, (3 - 8**0.5) ** 2, 7), 2.0)
_EXP = (*_economised((1 / math.factorial(k) for k in range(2, 14)), -_LN2 / 2, _LN2 / 2, 10), 1.0, 1.0)
_SIN = (*_economised(((-1) ** k / math.factorial(2 * k + 1) for k in range(1, 9)), 0, _OCTANT, 6), 1.0)
_COS = (*_economised(((-1) ** k / math.factorial(2 * k) for k in range(1, 9)), 0, _OCTANT, 7), 1.0)


@inlined
def polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """Horner's rule, highest power first."""
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


@inlined
def log_positive(x: float) -> float:
    """log x for finite x ≥ 2⁻¹⁰²², unchecked: x = 2ᵉf with f near 1, and log f = 2 atanh((f−1)/(f+1))."""
    bits = bits_of(x)
    exponent = (bits - _BITS_OF_SQRT_HALF) >> _MANTISSA
    fraction = from_bits(bits - (exponent << _MANTISSA))
    ratio = (fraction - 1.0) / (fraction + 1.0)
    # The exponent becomes a float through its bits, since AVX2 cannot convert 64-bit integers.
    scale = from_bits(bits_of(_ROUNDER) + exponent) - _ROUNDER
    return scale * _LN2 + ratio * polynomial(_ATANH, ratio * ratio)


@inlined
def log(x: float) -> float:
    """log x for any x, with IEEE results at 0, below 0, ∞ and NaN."""
    tiny = x < _SMALLEST_NORMAL
    value = log_positive(x * 2.0**54 if tiny else x) - (54 * _LN2 if tiny else 0.0)
    value = value if x < math.inf else x
    value = -math.inf if x == 0 else value
    return math.nan if x < 0 else value


@inlined
def _split_exp(x: float) -> tuple[float, int]:
    """eˣ as a number near 1 and a power of two."""
    shifted = x * (1 / _LN2) + _ROUNDER
    whole = shifted - _ROUNDER
    return polynomial(_EXP, (x - whole * _LN2_HIGH) - whole * _LN2_LOW), bits_of(shifted) - bits_of(_ROUNDER)


@inlined
def exp_negative(x: float) -> float:
    """eˣ for x ≤ 0, but at least e⁻⁵⁰⁰, which keeps clear of the slow subnormal numbers. NaN stays NaN."""
    value, power = _split_exp(-500.0 if x < -500.0 else x)
    return value * from_bits((power + 1023) << _MANTISSA)


@inlined
def exp(x: float) -> float:
    """eˣ for any x. NaN stays NaN."""
    x = 710.0 if x > 710.0 else x
    value, power = _split_exp(-746.0 if x < -746.0 else x)
    # Two factors reach overflow and the subnormal numbers, which one power of two cannot.
    half = power >> 1
    return value * from_bits((half + 1023) << _MANTISSA) * from_bits((power - half + 1023) << _MANTISSA)


@inlined
def sin_octant(x: float) -> float:
    """sin x for |x| ≤ π/4, unchecked."""
    return x * polynomial(_SIN, x * x)


@inlined
def cos_octant(x: float) -> float:
    """cos x for |x| ≤ π/4, unchecked."""
    return polynomial(_COS, x * x)
