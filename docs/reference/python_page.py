"""The page of the Python interface, from the docstrings of the public names. They are in NumPy's style."""

import inspect
import re
from functools import cached_property
from types import FunctionType

from docstring_parser import Style, parse

import samplerbench as sb
from samplerbench.claims.measuring import Measure
from samplerbench.conformance.finding import CheckResult
from samplerbench.core.facts import Truth
from samplerbench.core.metric import Sample
from samplerbench.core.moments import Moments
from samplerbench.core.noise import Noise
from samplerbench.core.reference import Reference
from samplerbench.core.target import ModelTarget, Structure
from samplerbench.core.target_view import TargetView
from samplerbench.formats.draws import Draws
from samplerbench.laws.discrete_noise import SdeBias
from samplerbench.laws.interface import ChainLaw, DiffusionLaw, Distance
from samplerbench.reports.report import Report

# A class that has no public name is one that a public function returns, or hands to a user's code.
GROUPS = {
    "Sampling": [sb.sample, sb.Run, sb.algorithm, sb.target],
    "Studies": [sb.run, sb.load, sb.report, Report, sb.compare, sb.house_style],
    "Scores": [sb.score, sb.differs, sb.faults, sb.read_draws, Draws, sb.make_reference, Reference, Moments],
    "Distances and diagnostics": [
        *(sb.wasserstein, sb.sliced_wasserstein, sb.bures_wasserstein),
        *(sb.bulk_ess, sb.tail_ess, sb.mean_ess, sb.r_hat),
    ],
    "Claims": [sb.verify, sb.measure, Measure, sb.Quantity, sb.Reading],
    "Exact laws": [
        *(sb.law, sb.chain_law, ChainLaw, sb.diffusion_law, sb.birth_death_law, DiffusionLaw),
        *(sb.spectral_gap, sb.sde_bias, SdeBias, sb.NormalLaw, Distance),
    ],
    "Your sampler": [
        *(sb.sampler, sb.external, sb.jax_kernel, sb.Algorithm, sb.State, TargetView, Noise, sb.repeat),
    ],
    "Your target": [
        *(
            sb.Target,
            ModelTarget,
            Truth,
            Structure,
            sb.MirrorMap,
            sb.NonsmoothTerm,
            sb.check_target,
            CheckResult,
        ),
    ],
    "Your metric": [sb.Metric, Sample, sb.Estimate],
    "Errors": [sb.Error],
}

# Members that only the rest of the package uses. Every other one must be documented.
_OF_COMPONENTS = "role defaults summary changed_parameters explicit_parameters"
INTERNAL = {
    sb.Algorithm: f"{_OF_COMPONENTS} unwrapped overhead_on prepared curvature_of arrays_per_chain",
    sb.Target: f"{_OF_COMPONENTS} numbers_per_point require lacks as_points",
    sb.Metric: f"{_OF_COMPONENTS} floor_values",
    sb.Quantity: "order_symbol",
    sb.Reading: "interval",
    TargetView: "evaluate remember free",
    Noise: "draw last_log_ratio",
    Truth: "facts",
    Structure: "facts",
    Moments: "exact",
    Reference: "digest require_for read",
    Draws: "columns_matching",
    Distance: "of at_least",
    ChainLaw: "gap_with_error",
    DiffusionLaw: "gap_with_error",
}
# These inherit much that is internal, or is documented with their base.
ONLY = {ModelTarget: "with_reference", Report: "answer leaderboard results tables figures write"}

_WITH_CODE = FunctionType | staticmethod | classmethod | property | cached_property

INTRODUCTION = """# Python

The examples assume `import numpy as np` and `import samplerbench as sb`. A class whose heading has no `sb.`
is not imported: you get its objects from a function. Terms are defined in the [glossary](../glossary.md).

This page is written by `python docs/reference/generate.py`, from the docstrings that `help` shows."""


def escaped(prose):
    """Outside code spans, mathematics must not be read as Markdown."""
    parts = re.split(r"(`[^`]*`)", prose)
    return "".join(part if part.startswith("`") else re.sub(r"([*_<\\])", r"\\\1", part) for part in parts)


def is_exported(item):
    return item.__name__ in sb.__all__


def docstring(item):
    return parse(inspect.getdoc(item) or "", Style.NUMPYDOC)


def examples(item):
    return (inspect.getdoc(item) or "").partition("Examples\n--------\n")[2]


def described_names(item):
    """The arguments and attributes that the docstring lists."""
    return {name.lstrip("*") for entry in docstring(item).params for name in entry.arg_name.split(", ")}


def members(cls):
    """By name, in the order of the source. A plain attribute maps to None."""
    found = {}
    for owner in cls.__mro__:
        if owner.__module__.startswith("samplerbench"):
            for name in (*inspect.get_annotations(owner), *vars(owner)):
                member = vars(owner).get(name)
                found.setdefault(name, getattr(cls, name) if isinstance(member, _WITH_CODE) else None)
    if cls in ONLY:
        return {name: found[name] for name in ONLY[cls].split()}
    hidden = INTERNAL.get(cls, "").split()
    return {name: member for name, member in found.items() if name[0] != "_" and name not in hidden}


def arguments(item):
    return [each for each in inspect.signature(item).parameters.values() if each.name != "self"]


def call(name, item):
    """Without annotations, and with "..." for a default that is a function."""
    plain = inspect.Signature([each.replace(annotation=each.empty) for each in arguments(item)])
    return name + re.sub(r"<function .*? at \w+>", "...", str(plain))


def description(item):
    parsed = docstring(item)
    parts = [escaped(text) for text in (parsed.short_description, parsed.long_description) if text]
    for section, heading in (("param", "Argument"), ("attribute", "Attribute")):
        rows = [
            f"| `{each.arg_name.replace(', ', '`, `')}` | {one_line(each.description)} |"
            for each in parsed.params
            if each.args[0] == section
        ]
        if rows:
            parts.append("\n".join([f"| {heading} | Meaning |", "|---|---|", *rows]))
    if parsed.returns:
        parts.append(f"**Returns** `{parsed.returns.type_name}`. {one_line(parsed.returns.description)}")
    parts += [f"**Raises** `{each.type_name}`. {one_line(each.description)}" for each in parsed.raises]
    if code := examples(item):
        parts.append(f"```pycon\n{code}\n```")
    return parts


def one_line(prose):
    return escaped(" ".join(prose.split())).replace("|", r"\|")


def heading(item):
    """The word "class" keeps the anchors of `Target` and `target` apart."""
    name = f"`sb.{item.__name__}`" if is_exported(item) else f"`{item.__name__}`"
    return f"class {name}" if inspect.isclass(item) else name


def section(item):
    parts = [f"### {heading(item)}"]
    if not inspect.isclass(item):
        return [*parts, f"`sb.{call(item.__name__, item)}`", *description(item)]
    short, long = [], []
    for name, member in members(item).items():
        if member is None or name in described_names(item):
            continue
        label = f"`{call(name, member) if callable(member) else name}`"
        if docstring(member).meta:
            long += [f"#### {label}", *description(member)]
        else:
            short.append(f"| {label} | {one_line(inspect.getdoc(member) or '')} |")
    table = ["\n".join(["| Member | Meaning |", "|---|---|", *short])] if short else []
    return [*parts, *description(item), *table, *long]


def link(item):
    anchor = re.sub("[.`]", "", heading(item).lower()).replace(" ", "-")
    return f"[`{item.__name__}`](#{anchor})"


def python_page():
    index = [f"| {group} | {', '.join(map(link, items))} |" for group, items in GROUPS.items()]
    parts = [INTRODUCTION, "\n".join(["| Group | Names |", "|---|---|", *index])]
    for group, items in GROUPS.items():
        parts += [f"## {group}", *(part for item in items for part in section(item))]
    return "\n\n".join(parts) + "\n"
