"""The page of a study."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from samplerbench.reports.error_figures import Styles, error_figure, method_styles
from samplerbench.reports.leaderboard import curves, judges_optimisers, leaderboard, problems
from samplerbench.reports.page import embed, house_style, write_page
from samplerbench.reports.standings import standings
from samplerbench.studies.results import load
from samplerbench.studies.store import REPORT, Store

_MARKER_GLYPHS = dict(zip("osD^vPX<>", "●■◆▲▼✚✖◀▶", strict=True))


def _headline(board: pd.DataFrame) -> dict[str, list[str]]:
    """Who ends at the floor of every metric, who is off in some, and who has no score."""
    by_method = board[board["status"] != "skipped"].groupby("algorithm", sort=False)
    at_floor, off = (by_method["at_floor"].all(), by_method["off"].any())
    statuses = by_method["status"].agg(lambda found: next((s for s in found if s != "ok"), "ok"))
    compared = [str(name) for name, status in statuses.items() if status == "ok" and name != "exact"]
    return {
        "at_floor": [name for name in compared if at_floor[name]],
        "borderline": [name for name in compared if not at_floor[name] and not off[name]],
        "off": [name for name in compared if off[name]],
        "lost": [f"{name} ({status})" for name, status in statuses.items() if status != "ok"],
    }


def _convergence(board: pd.DataFrame) -> dict[str, object]:
    """Who ends within the tolerance of every metric of optimisers, of some, and of none."""
    summary = _headline(board)
    within = board[board["status"] == "ok"].groupby("algorithm", sort=False)["at_floor"].any()
    short = [name for name in within.index if name in (*summary["borderline"], *summary["off"])]
    return {
        "all": summary["at_floor"],
        "some": [name for name in short if within[name]],
        "none": [name for name in short if not within[name]],
        "lost": summary["lost"],
    }


def _gist(notes: "pd.Series[str]") -> list[str]:
    """The distinct remarks, without the detail of which statistic gave a bound."""
    return list(
        dict.fromkeys(part.partition(", from ")[0] for note in notes for part in note.split("; ") if part)
    )


def _section(target: str, results: pd.DataFrame, board: pd.DataFrame, styles: Styles) -> dict[str, object]:
    rows = results[results["target"] == target]
    scored = rows[rows["status"] == "ok"]
    averaged = curves(rows)
    figures = {}
    for metric in rows["metric"].unique():
        curve = averaged[averaged["metric"] == metric]
        if ((curve["status"] == "ok") & np.isfinite(curve["value"])).any():
            figures[metric] = embed(error_figure(curve, styles))
    own = board[board["target"] == target]
    final = own[own["status"] == "ok"]
    return {
        "target": target,
        "family": rows["family"].iloc[0].replace("-", " ").replace("outside ball", "outside a ball"),
        "dim": rows["dim"].iloc[0],
        "headline": _headline(own[~own["of_optimisers"]]),
        "convergence": _convergence(own[own["of_optimisers"]]),
        "standings": standings(board, target),
        "figures": figures,
        "estimators": {
            metric: {
                "methods": list(group["method"].unique()),
                "notes": _gist(final["note"][final["metric"] == metric]),
            }
            for metric, group in scored.groupby("metric", sort=False)
        },
    }


def write_study_report(folder: str | Path) -> Path:
    """Write `report.html` beside the stored results."""
    store, results = Store(folder), load(folder)
    manifest = store.manifest()
    study, board = manifest["study"], leaderboard(results)
    board["of_optimisers"] = board["metric"].map(judges_optimisers).astype(bool)
    styles = method_styles(study["algorithms"])
    with house_style():
        sections = [_section(target, results, board, styles) for target in results["target"].unique()]
    return write_page(
        store.folder / REPORT,
        "study.html.jinja",
        title=f"samplerbench: {study['name']}",
        study=study,
        manifest=manifest,
        settings=json.dumps(study, indent=2, ensure_ascii=False),
        starts={entry["spec"]: entry["start"] for entry in study["targets"]},
        missing=len(set(manifest["cells"]) - store.keys()),
        sections=sections,
        scores_samplers=not board["of_optimisers"].all(),
        scores_optimisers=board["of_optimisers"].any(),
        problems=problems(results).to_dict("records"),
        interacting=list(results["algorithm"][results["interacting"]].unique()),
        keys={
            name: (style["color"], _MARKER_GLYPHS.get(style["marker"], "┄")) for name, style in styles.items()
        },
    )
