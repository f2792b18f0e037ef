"""The files and commands that give stored results again."""

import json
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from samplerbench.claims.results import Recipe
from samplerbench.reports.sources import StudyFolder, VerdictFolder
from samplerbench.studies.study import Study


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_key(key)} = {_toml(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)


def _key(key: str) -> str:
    return key if key.isascii() and key.isidentifier() else _toml(key)


def _assignment(key: str, value: object) -> str:
    if isinstance(value, list) and any(isinstance(item, Mapping) for item in value):
        return "\n".join([f"{key} = [", *(f"    {_toml(item)}," for item in value), "]"])
    return f"{key} = {_toml(value)}"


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
    lines = [_assignment(key, stated[key]) for key in keys]
    return "\n".join([*lines, "targets = [", *map(_target, study["targets"]), "]"])


class RecipeStep(NamedTuple):
    """A command, with the files that it reads, by path."""

    files: Mapping[str, str]
    command: str


def _command(*words: object) -> str:
    return shlex.join(["samplerbench", *map(str, words)])


def _argument(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path


def _verify(recipe: Recipe, out: str) -> RecipeStep:
    files, claims = dict(recipe.files), []
    for k, claim in enumerate(recipe.claims, 1):
        if isinstance(claim, str):
            claims.append(_argument(claim))
        else:
            fields = (f"{_key(key)} = {_toml(value)}" for key, value in claim.items() if value is not None)
            claims.append(f"claim-{k}.toml")
            files[claims[-1]] = "\n".join(["[[claim]]", *fields])
    options = [
        *(("--plugin", _argument(plugin)) for plugin in recipe.plugins),
        *([("--algorithm", recipe.algorithm)] if recipe.algorithm else []),
        *(("--target", target) for target in recipe.targets),
        ("--seed", recipe.seed),
        ("--budget", recipe.budget),
        ("--out", out),
    ]
    return RecipeStep(files, _command("verify", *claims, *(word for option in options for word in option)))


def _run(study: Mapping[str, Any], recipes: Sequence[Recipe], out: str) -> RecipeStep:
    """`recipes` hold that of the study's claims, if it has any."""
    files: dict[str, str] = {}
    for recipe in recipes:  # its paths start from the working folder, and the study's from its own
        study, files = {**study, "claims": recipe.claims, "plugins": recipe.plugins}, recipe.files
    name = f"{out.replace('again', 'study')}.toml"
    return RecipeStep({name: study_file(study), **files}, _command("run", name, "--out", out))


def steps(folders: Sequence[StudyFolder | VerdictFolder], accuracy: float | None) -> list[RecipeStep]:
    """From an empty folder to this report, but for verdicts that were stored without their recipe."""
    paths = list(dict.fromkeys(folder.path for folder in folders))
    outs = {path: f"again-{k}" if paths[1:] else "again" for k, path in enumerate(paths, 1)}
    recipes = {
        folder.path: [run.recipe for run in folder.runs if run.recipe]
        for folder in folders
        if isinstance(folder, VerdictFolder)
    }
    found: dict[Path, list[RecipeStep]] = {}
    for folder in folders:
        out = outs[folder.path]
        if isinstance(folder, StudyFolder):
            found[folder.path] = [_run(folder.study, recipes.get(folder.path, []), out)]
        elif folder.path not in found and recipes[folder.path]:  # a study verifies its claims itself
            found[folder.path] = [_verify(recipe, out) for recipe in recipes[folder.path]]
    merging = [] if accuracy is None else ["--accuracy", accuracy]
    last = (
        [RecipeStep({}, _command("report", *map(outs.get, found), *merging))]
        if merging or len(found) > 1
        else []
    )
    return [*(step for own in found.values() for step in own), *last]
