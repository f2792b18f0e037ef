"""The section of a target or a claim: its tables, and its figures, which are drawn on demand."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from samplerbench.claims.results import joined
from samplerbench.reports import overview, target_tables, verdict_tables
from samplerbench.reports.costs import Costs
from samplerbench.reports.curves import bias_curves, error_curves
from samplerbench.reports.draw_figures import draws_figure, modes_figure
from samplerbench.reports.error_figures import CostUnit, bias_figure, error_figure
from samplerbench.reports.potential_figure import potential_figure
from samplerbench.reports.profile_figure import profile_figure
from samplerbench.reports.rendering import Drawing
from samplerbench.reports.standings import Standings
from samplerbench.reports.style import Styles
from samplerbench.reports.table import Table
from samplerbench.reports.tuning_figure import tuning_figure
from samplerbench.reports.tuning_table import tuning_table
from samplerbench.reports.verdict_figures import drawn_series, finding_figure
from samplerbench.reports.verdict_tables import Judged
from samplerbench.studies.tuning.record import NEARLY_AS_GOOD


class Part(NamedTuple):
    title: str
    drawings: list[Drawing]
    tables: list[Table]
    folded: bool = False  # hidden until it is asked for
    remarks: Sequence[str] = ()


def _own(styles: Styles, names: Iterable[str]) -> Styles:
    present = set(names)
    return {name: style for name, style in styles.items() if name in present}


def _errors(standings: Standings, styles: Styles, clock: str | None) -> list[Drawing]:
    cost: CostUnit = "evaluations" if clock is None else "seconds"
    timed = standings.timed_curves
    curves = error_curves(standings.curves if clock is None else timed[timed["clock"] == clock], cost)
    name = f"{standings.stem}_error-by-{cost}" + (
        "" if clock is None else target_tables.clock_suffix(standings, clock)
    )
    caption = f"Error against {cost}"
    if len(standings.clocks) > 1 and clock:
        caption += f" ({clock})"
    caption += ", from exact laws." if standings.by_exact_laws else ", with 95% bands and the floor in grey."
    if standings.levels:
        caption += " The level line is the accuracy."
    own = _own(styles, (method for by_method in curves.values() for method in by_method))
    return [Drawing(name, caption, error_figure, (curves, cost, standings.levels, own))] if curves else []


def _draws(standings: Standings, styles: Styles) -> list[Drawing]:
    target_plot, stem = standings.contest.target_plot, standings.stem
    draws_plots, shares = standings.contest.draws_plots, target_tables.mode_shares(standings)
    caption = f"{'Thinned' if standings.is_long else 'Final'} draws of the first repeat"
    if "density" not in target_plot:
        caption += ". The true density is not known."
    elif standings.dim == 1:
        caption += ", over the true density in grey."
    else:
        truth = (
            "true marginal of the first and last coordinates, smoothed from draws"
            if target_plot["smoothed"]
            else "true density"
        )
        caption += f" (up to 300), over the {truth}. The shades hold 50%, 90% and 99% of the mass."
    arguments = (target_plot, draws_plots, _own(styles, draws_plots))
    # Thousands of points weigh less as pixels.
    draws = Drawing(f"{stem}_draws", caption, draws_figure, arguments, "svg" if standings.dim == 1 else "png")
    caption = "Mode weights in the first repeat. Dotted lines continue the true ones."
    modes = Drawing(
        f"{stem}_modes", caption, modes_figure, (target_plot.get("modes"), shares, _own(styles, shares))
    )
    return [drawing for drawing, data in ((draws, draws_plots), (modes, shares)) if data]


def _tuning(standings: Standings, styles: Styles) -> list[Drawing]:
    tuned = {
        name: tuning
        for name, tuning in standings.contest.tunings.items()
        if tuning.parameters and name in styles
    }
    metrics = joined((each.metric for each in tuned.values()), " or ")
    caption = (
        f"How the tuner's loss in {metrics} depends on the value tried. The grey band ends "
        f"{NEARLY_AS_GOOD - 1:.0%} above the chosen value's. A point below 1 lost on other seeds, or lies "
        "too near a step that blew up. A point at 20 is worse still, or blew up. Stopped trials are left out."
    )
    if any(each.parameters[1:] for each in tuned.values()):
        caption += " Points without a line belong to a search over several parameters."
    drawing = Drawing(f"{standings.stem}_tuning", caption, tuning_figure, (tuned, _own(styles, tuned)))
    return [drawing] if tuned else []


def _filled(parts: Iterable[Part]) -> list[Part]:
    kept = (part._replace(tables=[table.trimmed() for table in part.tables if table.rows]) for part in parts)
    return [part for part in kept if part.drawings or part.tables]


def _bias_curves(standings: Standings, styles: Styles) -> list[Drawing]:
    curves = bias_curves(standings.contest.bias_curves)
    levels = {metric: standings.bias_accuracy(metric) for metric in curves}
    caption = "b² against evaluations in the first repeat, with 95% bands. The level line is the accuracy."
    arguments = (curves, levels, _own(styles, standings.contest.bias_curves))
    return [Drawing(f"{standings.stem}_b2-by-evaluations", caption, bias_figure, arguments)] if curves else []


def _closing_parts(standings: Standings, styles: Styles) -> list[Part]:
    return [
        Part("Draws", _draws(standings, styles), []),
        Part("Tuning", _tuning(standings, styles), [tuning_table(standings)]),
        Part(
            "Settings and shares",
            [],
            [target_tables.settings(standings), target_tables.modes(standings)],
            True,
        ),
    ]


def target_parts(standings: Standings, styles: Styles) -> list[Part]:
    if standings.is_long:
        curves = Part("By evaluations", _bias_curves(standings, styles), [])
        return _filled([curves, *_closing_parts(standings, styles)])
    clocks = standings.clocks
    timed = [drawing for clock in clocks for drawing in _errors(standings, styles, clock)]
    return _filled(
        [
            Part(
                "By evaluations", _errors(standings, styles, None), [target_tables.by_evaluations(standings)]
            ),
            Part(
                "By seconds",
                timed,
                [target_tables.by_seconds(standings, clock) for clock in clocks if timed],
                remarks=overview.on_seconds([standings]),
            ),
            Part("To an accuracy", [], [target_tables.to_accuracy(standings)]),
            *_closing_parts(standings, styles),
        ]
    )


def profile_drawings(costs: Costs, styles: Styles) -> list[Drawing]:
    if len(costs.targets) < 2 or not any(costs.ratios.values()):
        return []
    caption = "The targets on which a method arrives within a multiple of the least cost. Higher is better."
    arguments = (costs.ratios, len(costs.targets), _own(styles, costs.ratios))
    return [Drawing("profile", caption, profile_figure, arguments)]


def claim_parts(claim: Judged) -> list[Part]:
    drawings = [
        Drawing(
            f"{claim.stem}_{k + 1}",
            f"{each.y_label} against {each.x_label} on {each.target}.",
            finding_figure,
            (each,),
        )
        for k, each in enumerate(claim.result.findings)
        if drawn_series(each)
    ]
    potentials = [
        Drawing(
            f"{claim.stem}_potential_{k + 1}",
            f"The worst potentials found in {each.target} for {each.variable}, and their second derivatives.",
            potential_figure,
            (each,),
        )
        for k, each in enumerate(claim.result.findings)
        if each.potentials
    ]
    return _filled(
        [
            Part("", [], [verdict_tables.verdicts(claim)]),
            Part("", drawings, []),
            Part("The worst potentials found", potentials, [verdict_tables.potentials(claim)]),
            Part("The measured points", [], [verdict_tables.points(claim)], folded=True),
        ]
    )
