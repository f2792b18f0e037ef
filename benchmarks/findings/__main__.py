"""Measures claims, and writes docs/findings.md. Verdicts that FOLDER already holds are not measured again.

python -m benchmarks.findings FOLDER                  # all but the last section
python -m benchmarks.findings FOLDER --worst-cases    # the last section
"""

import argparse
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.findings import worst_cases
from benchmarks.findings.catalogue import page
from benchmarks.findings.further import FURTHER_CLAIMS
from samplerbench.claims import catalogue
from samplerbench.claims.results import Result
from samplerbench.claims.store import VerdictStore
from samplerbench.core.files import read_toml
from samplerbench.core.plugins import load_plugin
from samplerbench.verification import verify_all

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "findings.md"


def _verified(claims: Iterable[str | dict[str, Any]], folder: Path) -> Iterator[Result]:
    (store := VerdictStore(folder)).check_free()
    stored = {result.claim: result for result in reversed(store.latest())}
    for claim in claims:
        if (name := claim if isinstance(claim, str) else claim["name"]) not in stored:
            began = time.process_time()
            store.add(results := verify_all([claim], None, None, None, seed=0))
            stored[name] = results[0]
            print(f"{name}: {time.process_time() - began:.0f} s of CPU", flush=True)
        yield stored[name]


def _catalogue(folder: Path) -> str:
    results = list(_verified(catalogue.summaries(), folder / "catalogue"))
    return page(results, list(_verified(FURTHER_CLAIMS, folder / "further")))


def _worst_cases(folder: Path) -> str:
    load_plugin(ROOT / "examples" / "my_sampler.py")
    theorems = read_toml(catalogue.WORST_CASES_FILE)["claim"]
    weakened = [claim | {"name": f"without-{k}"} for k, (*_, claim) in enumerate(worst_cases.WITHOUT)]
    return worst_cases.section(*(list(_verified(claims, folder)) for claims in (theorems, weakened)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--worst-cases", action="store_true")
    arguments = parser.parse_args()
    new = (
        _worst_cases(arguments.folder / "worst-cases")
        if arguments.worst_cases
        else _catalogue(arguments.folder)
    )
    first, heading, last = PAGE.read_text(encoding="utf-8").partition(worst_cases.HEADING)
    PAGE.write_text(first + new if arguments.worst_cases else f"{new}\n{heading}{last}", encoding="utf-8")


if __name__ == "__main__":
    main()
