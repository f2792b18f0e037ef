"""Times reports of 500 and 5,000 cells, PDFs included: python benchmarks/reporting.py [FOLDER]

The cells are copies, under new names and with scaled scores, of those in FOLDER or of a small tuned study.
"""

import sys
import time
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import samplerbench as sb
from samplerbench.reports.report import Report
from samplerbench.reports.sources import StudyFolder

STUDY = {
    "algorithms": ["ula", "mala", "baoab", "hmc"],
    "targets": ["gaussian:dim=10,condition=10", "double-well:beta=4", "four-bars"],
    "chains": 512,
    "evaluations": 1024,
    "repeats": 1,
}
SHAPES = [(7, 6, 2), (25, 7, 3), (5, 33, 3), (10, 10, 50)]  # methods, targets, repeats


def enlarged(small: StudyFolder, methods: int, targets: int, repeats: int) -> StudyFolder:
    rng, tuned = np.random.default_rng(0), {(each.algorithm, each.target): each for each in small.tunings}
    originals = dict.fromkeys(each.algorithm for each in small.tunings if each.parameters)
    names = {f"{name}-{k}": name for k, name in zip(range(methods), cycle(originals))}
    entries, frames, tunings, draws_plots, target_plots = [], [], [], {}, {}
    for k, entry in zip(range(targets), cycle(small.study["targets"])):
        old, new = entry["spec"], f"{entry['spec']}-{k}"
        entries.append(entry | {"spec": new})
        target_plots[new] = small.target_plots[old]
        draws_plots[new] = {name: small.draws_plots[old][original] for name, original in names.items()}
        for name, original in names.items():
            tunings.append(tuned[original, old].model_copy(update={"algorithm": name, "target": new}))
            rows = small.frame.query("algorithm == @original and target == @old and repeat == 0").copy()
            rows[["value", "low", "high"]] *= rng.lognormal(0, 0.5)
            frames.append(rows.assign(algorithm=name, target=new))
    first = pd.concat(frames)
    frame = pd.concat([first.assign(repeat=k) for k in range(repeats)], ignore_index=True)
    study = {**small.study, "algorithms": list(names), "targets": entries, "repeats": repeats}
    manifest = {**small.manifest, "study": study}
    return replace(
        small,
        manifest=manifest,
        frame=frame,
        tunings=tunings,
        draws_plots=draws_plots,
        target_plots=target_plots,
    )


def seconds_to_write(folder: StudyFolder, out: Path) -> str:
    began = time.perf_counter()
    report = Report([folder])
    report.write(out)
    assert report.answer
    return f"{time.perf_counter() - began:.1f} s"


def main() -> None:
    with TemporaryDirectory() as scratch:
        source = Path(sys.argv[1]) if sys.argv[1:] else Path(scratch, "small")
        if not sys.argv[1:]:
            sb.run(STUDY, source)
        small = sb.report(source).studies[0]
        for k, shape in enumerate(SHAPES):
            folder, out = enlarged(small, *shape), Path(scratch, str(k))
            seconds = seconds_to_write(folder, out)
            size = (out / "report.html").stat().st_size / 1e6
            made = f"{len(list(out.glob('figures/*.pdf')))} figures, a page of {size:.1f} MB"
            print(f"{' × '.join(map(str, shape))}: {seconds}; {made}", flush=True)


if __name__ == "__main__":
    main()
