"""Claims in mathematics. Only our own LaTeX is typeset; what a user wrote stays text."""

import ast
import math
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from samplerbench.claims.results import Result
from samplerbench.core.errors import Error

_SYMBOLS = {
    "dim": "d",
    "accuracy": r"\varepsilon",
    "step": "h",
    "condition": r"\kappa",
    "beta": r"\beta",
    "time": "t",
    "pi": r"\pi",
}
_ORDERS = {"O": "O", "Õ": r"\tilde{O}", "Ω": r"\Omega"}
_INFIX = {ast.Add: " + ", ast.Sub: " - ", ast.Mult: r"\,", ast.Div: "/"}
_POINTS = 12


class TypesetFormula(NamedTuple):
    svg: bytes
    depth: float  # below the baseline, in points


def _symbol(name: str) -> str:
    if not (name.isascii() and name.replace("_", "").isalnum()):
        raise ValueError(name)
    return _SYMBOLS.get(name) or (name if len(name) == 1 else r"\mathrm{" + name.replace("_", r"\_") + "}")


def _power(power: float) -> str:
    fraction = Fraction(power).limit_denominator(12)
    return "" if power == 1 else f"^{{{fraction}}}" if math.isclose(fraction, power) else f"^{{{power:.4g}}}"


def _latex(node: ast.expr, tight: bool = False) -> str:
    """`tight` asks for brackets around a sum, a quotient or a sign."""
    match node:
        case ast.Constant(value=int() | float() as value):
            mantissa, _, power = f"{value:g}".partition("e")
            text = mantissa + (rf" \cdot 10^{{{int(power)}}}" if power else "")
            return f"({text})" if tight and power else text
        case ast.Name(id=name):
            return _symbol(name)
        case ast.Call(func=ast.Name(id="sqrt"), args=[inner]):
            return rf"\sqrt{{{_latex(inner)}}}"
        case ast.Call(func=ast.Name(id=name), args=arguments):
            return f"{_symbol(name)}({', '.join(map(_latex, arguments))})"
        case ast.BinOp(left=base, op=ast.Pow(), right=power_of):
            text = f"({_latex(base)})" if isinstance(base, ast.BinOp) else _latex(base, tight=True)
            return f"{text}^{{{_latex(power_of)}}}"
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            second = _latex(right, tight=True)
            sign = r" \cdot " if second[0].isdigit() else _INFIX[ast.Mult]
            is_factor = isinstance(left, ast.UnaryOp) or isinstance(getattr(left, "op", None), ast.Mult)
            return _latex(left, tight or not is_factor) + sign + second
        case ast.BinOp(left=left, op=ast.Div(), right=right):
            below = (
                f"({_latex(right)})"
                if isinstance(right, ast.BinOp) and not isinstance(right.op, ast.Pow)
                else _latex(right, tight=True)
            )
            text = f"{_latex(left, tight=True)}/{below}"
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub() as sign_of, right=right):
            text = _latex(left) + _INFIX[type(sign_of)] + _latex(right, tight=isinstance(sign_of, ast.Sub))
        case ast.UnaryOp(op=ast.USub(), operand=inner):
            text = "-" + _latex(inner, tight=True)
        case _:
            raise ValueError(ast.dump(node))
    return f"({text})" if tight else text


def measured_as(result: Result) -> str:
    """The orders and the bound that were put to the test, between $ signs. Empty if there are none."""
    from samplerbench.claims.quantity import quantity_named  # slow to import, and most pages have no claim

    orders = {
        each.variable: each.claimed
        for each in result.findings
        if each.form == "order" and math.isfinite(each.claimed)
    }
    parts = []
    try:
        if orders:
            powers = r"\,".join(_symbol(name) + _power(power) for name, power in orders.items())
            quantity = result.settings["quantity"]
            order = _ORDERS[quantity_named(quantity).order_symbol()]
            parts.append(f"${_symbol(quantity.replace('-', '_'))} = {order}({powers})$")
        if bound := result.settings.get("bound"):
            tree = ast.parse(" ".join(bound.replace("^", "**").replace("−", "-").split()), mode="eval")
            parts.append(rf"$\mathrm{{error}} \leq {_latex(tree.body)}$")
    except (Error, ValueError, SyntaxError, KeyError):  # the settings still show it, as text
        return ""
    return " and ".join(parts)


@cache
def render(latex: str) -> TypesetFormula:
    from matplotlib.font_manager import FontProperties
    from matplotlib.mathtext import MathTextParser

    from samplerbench.reports.style import ReportFigure, house_style

    font, text = FontProperties(size=_POINTS, family="STIXGeneral", math_fontfamily="stix"), f"${latex}$"
    with house_style():
        width, height, depth, *_ = MathTextParser("path").parse(text, dpi=72, prop=font)
        # A point of margin, because slanted letters overhang.
        figure = ReportFigure(figsize=((width + 1) / 72, (height + 2) / 72), frameon=False)
        figure.text(0.5 / (width + 1), (depth + 1) / (height + 2), text, fontproperties=font, parse_math=True)
    return TypesetFormula(figure.as_bytes("svg"), depth + 1)
