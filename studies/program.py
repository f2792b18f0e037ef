"""A separate program as an algorithm: it is run by a command, and writes a file of draws."""

import copy
import math
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from samplerbench.core.arrays import Array
from samplerbench.core.component import Positive
from samplerbench.core.errors import Error
from samplerbench.core.target import Target
from samplerbench.engine.external import ExternalAlgorithm, Reported
from samplerbench.formats.draws import Draws, order_for, read_draws
from samplerbench.formats.names import default_names
from samplerbench.studies.execution.reads import watcher
from samplerbench.studies.provenance import path_digest

_PLACEHOLDER = re.compile(r"\{(out|start|evaluations|chains|dim|seed|target)\}")
_COST = re.compile(rb"^\W*((?:warmup_)?evaluations)\W*?[=:]\s*(\S+?)[,}]?\s*$", re.IGNORECASE)
_LAST_BYTES = 2000  # of its output, which may hold the cause of an error
_LAST_LINES = 3


class ProgramError(Exception):
    """It fails the program's own cell, and no other."""


class SeparateProgram(ExternalAlgorithm):
    """Its parameters are the keys of its table in a study."""

    independent = True
    overhead = "Its seconds are those of the whole program, which also starts up and writes a file."

    command: Annotated[tuple[str, ...], Field(min_length=1)]
    format: Annotated[str, Field(pattern=r"^\w+$")] = "csv"  # the suffix of {out}
    evaluations_per_draw: Positive | None = None
    mass: Literal["none", "diagonal", "dense", "unknown"] = "unknown"
    folder: str = "."  # in which it runs

    @classmethod
    def from_table(cls, table: dict[str, Any]) -> Self:
        command = table["command"]
        try:
            words: Any = shlex.split(command) if isinstance(command, str) else command
            parameters: dict[str, Any] = {**table, "command": words}
            return cls(**parameters)
        except ValueError as error:
            raise Error(f"Cannot read the command {command!r}: {error}. Give a list of its words.") from None

    def check(self) -> None:
        if not any("{out}" in word for word in self.command):
            raise Error(f"The command {shlex.join(self.command)} has no {{out}}, the file for its draws.")

    @property
    def spec(self) -> str:
        return f"program:{shlex.join(self.command)}"

    @property
    def learnt_mass(self) -> str:
        return self.mass

    @property
    def code(self) -> str:
        """Changes with its settings, its executable, and any file that its command names."""
        paths = [Path(self.folder, word.rpartition("=")[2]) for word in self.command]
        paths.append(Path(shutil.which(self.command[0]) or ""))
        digests = [path_digest(path) for path in paths if _is_file(path)]
        return " ".join(map(str, [self.format, self.evaluations_per_draw, self.mass, *digests]))

    def prepared(self, target: Target) -> Self:
        """A program works on the natural scale, so it keeps the target itself."""
        prepared = copy.copy(super().prepared(target))
        vars(prepared)["_target"] = target
        return prepared

    def _execute(self, values: dict[str, object], scratch: Path) -> dict[str, bytes]:
        """The costs that it printed."""
        words = [_PLACEHOLDER.sub(lambda match: str(values[match[1]]), word) for word in self.command]
        with (scratch / "stdout").open("w+b") as out, (scratch / "stderr").open("w+b") as errors:
            try:
                status = subprocess.call(
                    words, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=out, stderr=errors
                )
            except OSError as error:
                raise ProgramError(f"Cannot start {words[0]}: {error.strerror}.") from None
            if status:
                log = errors if errors.seek(0, 2) else out
                log.seek(max(0, log.seek(0, 2) - _LAST_BYTES))
                said = " ".join(log.read().decode(errors="replace").strip().splitlines()[-_LAST_LINES:])
                ending = f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"
                raise ProgramError(f"{words[0]} {ending}: {' '.join(said.split()) or 'it printed nothing'}")
            out.seek(0)
            return {match[1].decode().lower(): match[2] for line in out if (match := _COST.match(line))}

    def _read(self, scratch: Path, target: Target, chains: int) -> tuple[Array, Draws]:
        if not (files := sorted(scratch.glob("draws*"))):
            raise ProgramError(f"{self.command[0]} wrote no draws. It must write them to {{out}}.")
        try:
            read = read_draws(files, dim=target.dim)
            values = read.values[..., order_for(read.names, target.names)]
        except Error as error:
            raise ProgramError(str(error).replace(str(scratch), "its output")) from None
        if len(values) != chains or read.log_weights is not None:
            raise ProgramError(
                f"The study has {chains} chains without weights, but the draws were read as: {read.reading}"
            )
        if not np.isfinite(free := target.to_free(values)).all():
            raise ProgramError(f"Some draws lie outside the support of {target.spec}.")
        return free, read

    def run(self, target: Target, start: Array, evaluations: int, seed: int) -> Reported:
        natural: Target = vars(self)["_target"]
        with watcher().ignoring(), TemporaryDirectory(prefix="samplerbench-") as name:
            scratch, names = Path(name), natural.names or default_names(natural.dim)
            header = ",".join(f'"{each}"' if "," in each else each for each in names)
            np.savetxt(
                scratch / "start.csv", natural.to_natural(start), "%.17g", ",", header=header, comments=""
            )
            values: dict[str, object] = {
                "out": scratch / f"draws.{self.format}",
                "start": scratch / "start.csv",
            }
            values |= {"evaluations": evaluations, "chains": len(start), "dim": natural.dim, "seed": seed}
            costs = self._execute(values | {"target": natural.spec}, scratch)
            draws, read = self._read(scratch, natural, len(start))
        if self.evaluations_per_draw is not None:
            spent = self.evaluations_per_draw * draws.shape[1]
        elif not (spent := _cost(costs, "evaluations")):
            raise ProgramError(
                f"{self.command[0]} did not report its cost. Have it print a line such as evaluations=1000, "
                "or give its table evaluations_per_draw."
            )
        return Reported(draws, spent, _cost(costs, "warmup_evaluations"), read.divergences)


SeparateProgram.name = "program"  # set in the class, it would be registered, though no spec can make one


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # a word too long for a path
        return False


def _cost(costs: dict[str, bytes], key: str) -> float:
    try:
        if 0 <= (cost := float(costs.get(key, 0))) < math.inf:
            return cost
    except ValueError:
        pass
    raise ProgramError(f"It printed {key}={costs[key].decode(errors='replace')}, which is no count.")
