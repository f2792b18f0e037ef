"""A folder of verdicts. Each run adds a file of its own, so that none ever replaces an earlier one."""

import json
import uuid
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from pydantic import ValidationError

from samplerbench.claims.results import Recipe, Result, StoredRecord
from samplerbench.core.errors import Error
from samplerbench.core.files import write_atomically
from samplerbench.studies.store import MANIFEST, REPORT, Store

FORMAT = 2
PAGE_MARK = "<!-- samplerbench verdicts -->"  # in every page of verdicts, and in no other
_PATTERN = "verdicts-????????T*.json"


class StoredRun(StoredRecord):
    format: int
    samplerbench: str
    time: str
    results: list[Result]
    recipe: Recipe | None = None  # format 1 has none


class VerdictStore:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.page = self.folder / REPORT

    def check_free(self) -> None:
        """Refuse a folder that holds anyone else's results, or verdicts that cannot be read."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            is_foreign = self.page.exists() and PAGE_MARK.encode() not in self.page.read_bytes()
        except OSError as error:
            raise Error(f"Cannot write to {self.folder}: {error.strerror}. Choose another folder.") from None
        if is_foreign or (self.folder / MANIFEST).exists():
            raise Error(
                f"{self.folder} holds other results. They are left as they are: "
                "choose another folder with --out."
            )
        self.runs()

    def add(self, results: list[Result], recipe: Recipe | None = None) -> Path:
        now = datetime.now(UTC)
        run = StoredRun(
            format=FORMAT,
            samplerbench=version("samplerbench"),
            time=now.isoformat(),
            results=results,
            recipe=recipe,
        )
        path = self.folder / f"verdicts-{now:%Y%m%dT%H%M%S%f}-{uuid.uuid4().hex[:6]}.json"
        write_atomically(path, run.model_dump_json().encode())
        return path

    def runs(self) -> list[StoredRun]:
        """The oldest first."""
        return [_read(path) for path in sorted(self.folder.glob(_PATTERN))]

    def current_runs(self) -> list[StoredRun]:
        """The newest first, each without the results that a later run has measured again."""
        runs: list[StoredRun] = []
        seen: set[tuple[str, ...]] = set()
        is_study = (self.folder / MANIFEST).exists()
        stored = list(map(_read, Store(self.folder).verdict_files())) if is_study else self.runs()
        for run in reversed(stored):
            if results := [result for result in run.results if _identity(result) not in seen]:
                runs.append(run.model_copy(update={"results": results}))
                seen.update(map(_identity, results))
        return runs

    def latest(self) -> list[Result]:
        return [result for run in self.current_runs() for result in run.results]


def _identity(result: Result) -> tuple[str, ...]:
    return result.claim, result.settings["algorithm"], result.settings["targets"]


def _read(path: Path) -> StoredRun:
    try:
        record = json.loads(path.read_bytes())
        if record["format"] == 1:
            record["format"] = 2  # it did not record the instrument and the evidence, which stay empty
        if record["format"] != FORMAT:
            raise Error(
                f"{path} has format {record['format']}, but this release reads {FORMAT}. "
                "Upgrade samplerbench."
            )
        return StoredRun.model_validate(record)
    except (OSError, ValueError, KeyError, TypeError, ValidationError) as error:
        reason = str(error).partition("\n")[0]
        raise Error(f"{path} is damaged: {reason}. Move it away, or choose another folder.") from None
