import sys
from collections.abc import Mapping
from typing import Any

from samplerbench.cli.common import Json, Plugins, load_plugins, print_json, print_table
from samplerbench.core.errors import unknown

Record = dict[str, Any]


def _components(kind: Any, *facts: str) -> list[Record]:
    from dataclasses import MISSING

    from samplerbench.core.component import Component
    from samplerbench.core.registry import faults_of_installed, registered

    entries: Mapping[str, Component | type[Component]] = registered(kind)
    for fault in faults_of_installed(kind):
        print(f"samplerbench: {fault}", file=sys.stderr)
    return [
        {
            "name": name,
            **{fact: getattr(entry, fact) for fact in facts},
            # A target made from functions is an object, and takes no parameters.
            "parameters": {
                key: None if default is MISSING else default
                for key, default in (entry.defaults() if isinstance(entry, type) else {}).items()
            },
            "summary": entry.summary(),
        }
        for name, entry in entries.items()
    ]


def _records(what: str) -> list[Record]:
    import samplerbench as sb

    match what:
        case "algorithms":
            return _components(sb.Algorithm, "promise")
        case "targets":
            return _components(sb.Target, "family")
        case "metrics":
            return _components(sb.Metric)
        case "claims":
            from samplerbench.claims.catalogue import summaries

            return [{"name": name, "summary": summary} for name, summary in summaries().items()]
        case "studies":
            from samplerbench.studies.study import built_in_studies, read_study

            return [
                {"name": name, "summary": read_study(path)[0].description}
                for name, path in built_in_studies().items()
            ]
    raise unknown("list", what, ["algorithms", "targets", "metrics", "claims", "studies"])


def _text(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(key if default is None else f"{key}={default}" for key, default in value.items())
    return "" if value is None else str(value)


def command(what: str, /, *, plugin: Plugins = (), json: Json = False) -> int:
    """List what is available, with its parameters and their defaults.

    Parameters
    ----------
    what
        algorithms, targets, metrics, claims or studies.
    """
    load_plugins(plugin)
    records = _records(what.lower())
    if json:
        print_json(records)
    else:
        print_table(list(records[0]), [[_text(value) for value in record.values()] for record in records])
    return 0
