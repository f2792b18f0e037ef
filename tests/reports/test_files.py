import base64
import json
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import samplerbench as sb
from samplerbench.claims import catalogue
from samplerbench.claims.results import Finding, Result
from samplerbench.cli.study_output import print_report
from samplerbench.reports import rendering
from samplerbench.reports.repeating import study_file
from samplerbench.reports.report import Report
from samplerbench.reports.sources import VerdictFolder
from samplerbench.reports.typesetting import measured_as, render
from samplerbench.reports.words import Stems
from samplerbench.studies.plan import make_plan

NAMES = ["=1+1", "-x", r"_a$\frac$ & 50% #{~^}", '[b]<b>\x1b[2J|"', "中Жéþ--*"]


def verdicts(*statements, **settings):
    finding = Finding(target="t", variable="dim", form="order", verdict="violated", claimed=0.5, measured=1.0)
    settings = {"algorithm": "a", "quantity": "steps"} | settings
    results = [
        Result(claim=f"c{k}", statement=text, source="", settings=settings, findings=[finding])
        for k, text in enumerate(statements)
    ]
    return VerdictFolder(Path("/nowhere/v"), "v", results, [])


@pytest.fixture(scope="module")
def awkward(folder, rows, tmp_path_factory):
    study = folder(*(rows(name, k - 0.5, target="../T $x$", budgets=[1, 2]) for k, name in enumerate(NAMES)))
    made = Report([study, verdicts(r"<i>$\input{x}$", *catalogue.summaries().values())])
    return made, made.write(tmp_path_factory.mktemp("awkward")).parent


def test_names_stay_text(awkward, capsys):
    made, out = awkward
    table = pd.read_csv(out / "tables/t-x_by-evaluations.csv")
    assert table["algorithm"].tolist() == ["'=1+1", "'-x", *NAMES[2:]]
    assert table["value"].tolist() == [-0.5, 0.5, 1.5, 2.5, 3.5]
    assert made.tables["t-x_by-evaluations"]["algorithm"].tolist() == NAMES
    page = (out / "report.html").read_text(encoding="utf-8")
    assert not re.search("<b>|<i>", page)
    assert r"&lt;i&gt;$\input{x}$" in page
    assert r"\input" not in (out / "tables/verdicts.tex").read_text(encoding="ascii")
    labels = made.figures["t-x_error-by-evaluations"].legends[0].get_texts()
    assert [label.get_text() for label in labels[:3]] == NAMES[:3]
    print_report(made, out, details=True)
    printed = capsys.readouterr().out
    assert "[b]<b>?[2J" in printed
    assert "\x1b" not in printed
    assert "“c0” is violated in dim on t (measured exponent 1.000, claimed 0.5)" in made.answer


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_every_table_compiles(awkward, tmp_path):
    inputs = "\n\n".join(rf"\input{{{path}}}" for path in awkward[1].glob("tables/*.tex"))
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{inputs}\end{{document}}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True, input=b""
    )
    assert done.returncode == 0, done.stdout[-800:]


def test_every_figure_and_table_has_its_files(awkward):
    made, out = awkward
    assert {path.stem for path in out.glob("figures/*.pdf")} == set(made.figures)
    for suffix in ("csv", "tex"):
        assert {path.stem for path in out.glob(f"tables/*.{suffix}")} == set(made.tables)
    pdf = next(out.glob("figures/*.pdf")).read_bytes()
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf


def test_stems_are_safe_and_distinct():
    stems = list(map(Stems(), ["a b", "A-b", "a/b", "..", "中", "文", "x" * 300, "x" * 301]))
    assert len(set(stems)) == len(stems)
    assert all(re.fullmatch("[a-z0-9][a-z0-9-]{0,80}", stem) for stem in stems)


def test_only_the_reports_own_files_are_replaced_or_removed(folder, rows, tmp_path):
    out, outside = tmp_path / "out", tmp_path / "outside.csv"
    (out / "tables").mkdir(parents=True)
    (out / "tables/t_settings.csv").write_text("mine")
    Report([folder(rows("a", 1.0, status="failed"))]).write(out)
    assert "algorithm" in (out / "tables/t_settings_v2.csv").read_text()
    (out / "tables/t_by-evaluations.tex").write_text("mine")
    shutil.copy(out / "tables/problems.csv", outside)
    index = json.loads((out / ".report.json").read_text())
    index["files"]["../outside.csv"] = index["files"]["tables/problems.csv"]
    (out / ".report.json").write_text(json.dumps(index))

    Report([folder(rows("a", 1.0, status="failed", target="u"))]).write(out)
    assert sorted(path.name for path in out.glob("tables/t_*")) == ["t_by-evaluations.tex", "t_settings.csv"]
    assert {path.read_text() for path in out.glob("tables/t_*")} == {"mine"}
    assert outside.exists()
    (out / "report.html").write_text("mine")
    with pytest.raises(sb.Error, match="not samplerbench's"):
        Report([folder(rows("a", 1.0))]).write(out)
    assert (out / "report.html").read_text() == "mine"


def test_write_keeps_edits_to_figures(folder, rows, tmp_path):
    made, name = Report([folder(rows("a", 1.0, budgets=[1, 2]))]), "t_error-by-evaluations"
    made.write(tmp_path)
    before = (tmp_path / f"figures/{name}.pdf").read_bytes()
    made.figures[name].axes[0].set_title("My own title", loc="left")
    page = made.write(tmp_path).read_bytes()
    image = (tmp_path / f"figures/{name}.svg").read_bytes()
    assert b"My own title" in image
    assert base64.b64encode(image) in page
    assert (tmp_path / f"figures/{name}.pdf").read_bytes() != before


def test_25_methods_keep_their_looks_and_no_panel_repeats_a_colour(folder, rows):
    methods = [
        rows(f"m{k}", k + 1.0, target=t, budgets=[1, 2]) for t in "tu" for k in range(25) if t == "t" or k % 3
    ]
    made, looks = Report([folder(*methods)]), {}
    for name in ("t_error-by-evaluations", "u_error-by-seconds"):
        for axes in made.figures[name].axes:
            *lines, _accuracy = axes.lines
            assert len({line.get_color() for line in lines}) == len(lines) <= 7
            for line in lines:
                looks.setdefault(line.get_ydata()[0], set()).add((line.get_color(), line.get_marker()))
    assert [len(each) for each in looks.values()] == [1] * 25
    assert len(set.union(*looks.values())) == 25


def test_a_notebook_shows_the_report_and_its_figures(folder, rows):
    made = Report([folder(rows("<b>", 1.0))])
    assert re.fullmatch(r'<iframe srcdoc="[^"<]+"[^<]+></iframe>', made._repr_html_())
    assert made.figures["t_error-by-seconds"]._repr_png_()[0].startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("bound", "latex"),
    [
        ("exp(-m*step*k)*initial", r"\mathrm{exp}(-m\,h\,k)\,\mathrm{initial}"),
        ("a - (b - c)/(2*L)", r"a - ((b - c)/(2\,L))"),
        ("(1 - m)^k + (a^2)^3*2", r"(1 - m)^{k} + (a^{2})^{3} \cdot 2"),
        ("a*(-b*c)", r"a\,(-b)\,c"),
    ],
)
def test_a_users_orders_and_bound_are_typeset(bound, latex):
    text = measured_as(verdicts("", bound=bound).results[0])
    assert text == rf"$\mathrm{{steps}} = \tilde{{O}}(d^{{1/2}})$ and $\mathrm{{error}} \leq {latex}$"
    assert b"<path" in render(text.split("$")[3]).svg


def test_the_catalogues_mathematics_is_all_typeset():
    for statement in catalogue.summaries().values():
        assert catalogue.typeset(statement) or not re.search("[≤√^/κεχ]", statement)


def test_the_printed_study_plans_the_same_cells():
    study = {
        "algorithms": ["mala", "hmc:leapfrog=3"],
        "targets": ["gaussian:dim=2", "eight-schools", {"spec": "huber:dim=2", "start": [1, 2]}],
        "metrics": ["w2", "kl"],
        "accuracy": {"kl": 1e-5},
        "description": 'a "b" \\ é',
    }
    plan = make_plan(study)
    again = make_plan(tomllib.loads(study_file(plan.settings())))
    assert [cell.key for cell in again.cells] == [cell.key for cell in plan.cells]
    assert np.array_equal(again.cells[0].start_points(), plan.cells[0].start_points())


def test_other_processes_draw_the_same_files(folder, rows, monkeypatch):
    drawings = Report([folder(rows("a", 1.0), rows("b", 2.0))]).drawings
    alone, drawn_here = rendering.render(drawings, cores=1), []

    def noted(drawing, files=rendering.Drawing.files):
        drawn_here.append(drawing.name)
        return files(drawing)

    monkeypatch.setattr(rendering.Drawing, "files", noted)
    monkeypatch.setattr(rendering, "_ROWS_FOR_A_PROCESS", 1)
    assert rendering.render(drawings, cores=2) == alone
    assert drawn_here == [drawings[-1].name]
    monkeypatch.setenv("MPLBACKEND", "no-such-backend")  # so that the other cannot import Matplotlib
    assert rendering.render(drawings, cores=2) == alone
    assert len(drawn_here) == 1 + len(drawings)


def test_a_process_that_only_draws_imports_no_heavy_library():
    modules = [
        "rendering",
        "error_figures",
        "draw_figures",
        "tuning_figure",
        "profile_figure",
        "verdict_figures",
    ]
    code = (
        "".join(f"import samplerbench.reports.{name}; " for name in modules)
        + "import sys; print(*sys.modules)"
    )
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"pandas", "numba", "scipy"} & set(imported.split())
