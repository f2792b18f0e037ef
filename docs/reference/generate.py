"""Writes the pages beside this file from the registries and docstrings: python docs/reference/generate.py"""

import dataclasses
import inspect
from collections import defaultdict
from pathlib import Path

from python_page import escaped, python_page

import samplerbench as sb
from samplerbench.claims import catalogue
from samplerbench.cli.app import build_app
from samplerbench.core.registry import built_in
from samplerbench.core.specs import format_value

INTRODUCTIONS = {
    "algorithms": """Name an algorithm by a [spec](../glossary.md#spec), such as `mala:step=0.1`.
A parameter that is listed without a value has a default that follows from the target, or is off.

| Line | Meaning |
|---|---|
| Ranges for tuning | What a study [searches](../tuning.md), besides the step |
| Needs | What the target must offer. A study skips a target without it |
| Kind | `independent` chains, `interacting` particles, or an `external` library's loop |
| Promise | What [`samplerbench check`](../extending.md#checking-your-code) holds it to |""",
    "targets": """Name a target by a [spec](../glossary.md#spec), such as `gaussian:dim=10`.
[Targets](../targets.md) helps you to choose one, and defines the constants m, L and R.
"Offers" lists what a sampler or a metric can ask of it at its default parameters.""",
    "metrics": """Name a metric by a [spec](../glossary.md#spec), such as `w2`.
[Scoring draws](../scoring.md) shows how to use one. "Needs" lists what the target must offer.""",
    "claims": """Verify a claim by its name, as in `samplerbench verify ula-w2-bound`.
[Verifying claims](../claims.md) explains the fields, and [Findings](../findings.md) has the verdicts.""",
}
CREDIT = "This page is written by `python docs/reference/generate.py`."
CLAIM_FIELDS = ("algorithm", "target", "metric", "quantity", "assumes", "order", "value", "bound", "vanishes")


def code(values):
    return ", ".join(f"`{value}`" for value in values)


def parameters(cls):
    return code(
        name if default is None or default is dataclasses.MISSING else f"{name}={format_value(default)}"
        for name, default in cls.defaults().items()
    )


def algorithm_facts(cls):
    return {
        "Ranges for tuning": code(f"{low:g} ≤ {name} ≤ {high:g}" for name, (low, high) in cls.tune.items()),
        "Needs": ", ".join(sorted(cls.needs)),
        "Kind": cls.kind,
        "Promise": cls.promise,
        "Source": escaped(cls.source),
    }


def target_facts(cls):
    # One that reads data has no instance that is the same on every machine.
    if "posteriordb" in cls.name or dataclasses.MISSING in cls.defaults().values():
        return {}
    return {"Offers by default": ", ".join(sorted(cls().offers))}


def metric_facts(cls):
    return {"Needs": ", ".join(sorted(cls.needs)), "Better": "higher" if cls.higher_is_better else "lower"}


def entry(name, prose, facts):
    lines = [f"- {label}: {fact}" for label, fact in facts.items() if fact]
    return "\n\n".join([f"### {name}", escaped(prose), "\n".join(lines)])


def page(title, groups):
    index = [
        f"| {group} | {', '.join(f'[{name}](#{name})' for name in entries)} |"
        for group, entries in groups.items()
    ]
    sections = ["\n\n".join([f"## {group}", *entries.values()]) for group, entries in groups.items()]
    table = "\n".join(["| Group | Names |", "|---|---|", *index])
    credit = f"{CREDIT} `samplerbench list {title}` prints a short form."
    return "\n\n".join([f"# {title.title()}", INTRODUCTIONS[title], credit, table, *sections]) + "\n"


def components(kind, facts_of):
    """Grouped by the folder that holds each."""
    groups = defaultdict(dict)
    for name, cls in built_in(kind).items():
        folders = cls.__module__.split(".")[2:-1]
        group = folders[0].replace("_", " ").capitalize() if folders else "Baseline"
        facts = {"Parameters": parameters(cls)} | facts_of(cls)
        groups[group][name] = entry(name, inspect.cleandoc(cls.__doc__), facts)
    return dict(sorted(groups.items()))


def claim_field(value):
    if isinstance(value, dict):
        return code(
            [value["spec"]] if "spec" in value else (f"{key}^{power}" for key, power in value.items())
        )
    return ", ".join(map(claim_field, value)) if isinstance(value, list) else code([value])


def claims():
    groups = defaultdict(dict)
    for name, statement in catalogue.summaries().items():
        fields = catalogue.entry(name)
        facts = {
            key.capitalize(): claim_field(fields[key]) for key in ("extends", *CLAIM_FIELDS) if key in fields
        }
        form = (
            "Bounds" if "bound" in fields else "Orders" if "order" in fields else "Rates, limits and values"
        )
        groups[form][name] = entry(name, statement, facts | {"Source": escaped(fields.get("source", ""))})
    return groups


def commands_page():
    """The text of each `--help`. cyclopts lists the commands twice, and the second list has the summaries."""
    commands = build_app().generate_docs().partition("**Commands**:")[2].strip()
    statuses = "The exit status is 0 if all is well, 1 if something fails a check, and 2 for bad input."
    return "\n\n".join(["# Commands", statuses, f"{CREDIT} `--help` prints the same.", commands]) + "\n"


def pages():
    groups = {
        "algorithms": components(sb.Algorithm, algorithm_facts),
        "targets": components(sb.Target, target_facts),
        "metrics": components(sb.Metric, metric_facts),
        "claims": claims(),
    }
    written = {title: page(title, entries) for title, entries in groups.items()}
    written |= {"python": python_page(), "commands": commands_page()}
    return {Path(__file__).with_name(f"{title}.md"): content for title, content in written.items()}


if __name__ == "__main__":
    for path, content in pages().items():
        path.write_text(content, encoding="utf-8")
