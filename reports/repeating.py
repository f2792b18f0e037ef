"""A stored study as a file that runs it again."""

import json
from collections.abc import Mapping
from typing import Any

from samplerbench.studies.study import Study


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_key(key)} = {_toml(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)


def _key(key: str) -> str:
    return key if key.isascii() and key.isidentifier() else _toml(key)


def _target(entry: Mapping[str, Any]) -> str:
    table = (
        {"spec": entry["written"], "label": entry["spec"]} if "written" in entry else {"spec": entry["spec"]}
    )
    start, comment = entry["start"], ""
    if isinstance(start, str) and start != "target":
        table["start"], comment = "FILE", f"  # {start}"
    elif start is not None and not (isinstance(start, Mapping) and "scale" in start):
        table["start"] = start  # only a target's own start is on the free scale
    return f"    {_toml(table if len(table) > 1 else entry['spec'])},{comment}"


def study_file(study: Mapping[str, Any]) -> str:
    stated = {"tune": False, **study}  # format 1 knew no tuning
    if labelled := study.get("labelled"):
        stated["algorithms"] = [
            labelled[name] | {"label": name} if name in labelled else name for name in study["algorithms"]
        ]
    keys = [
        key for key in Study.model_fields if key != "targets" and stated.get(key) not in (None, "", [], {})
    ]
    lines = [f"{key} = {_toml(stated[key])}" for key in keys]
    return "\n".join([*lines, "targets = [", *map(_target, study["targets"]), "]"])
