import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import samplerbench as sb
from samplerbench.formats import limits

NAMES = ["mu", "sigma", "tau"]


def table(points, separator=",", decimal=".", names=NAMES):
    rows = [[repr(float(value)).replace(".", decimal) for value in row] for row in points]
    return "".join(separator.join(row) + "\n" for row in [names[: points.shape[1]], *rows] if row)


def each_line(text, change):
    return "".join(change(line) + "\n" for line in text.splitlines())


def with_line(text, number, line):
    lines = text.splitlines()
    lines[number - 1] = line
    return "\n".join(lines) + "\n"


FORMS = {
    "clean": table,
    "semicolons": lambda x: table(x, ";"),
    "decimal commas": lambda x: table(x, ";", ","),
    "tabs": lambda x: table(x, "\t"),
    "tabs and decimal commas": lambda x: table(x, "\t", ","),
    "spaces and decimal commas": lambda x: table(x, " ", ","),
    "an open quotation mark in a comment": lambda x: '# a "note\n' + table(x, " "),
    "CR and empty lines": lambda x: table(x).replace("\n", "\r\r"),
    "bars": lambda x: table(x, "|"),
    "aligned": lambda x: each_line(table(x, "   "), lambda line: f"  {line} "),
    "spaces after commas": lambda x: table(x, ", "),
    "quoted decimal commas": lambda x: each_line(table(x, '","', ","), lambda line: f'"{line}"'),
    "byte-order mark": lambda x: "\ufeff" + table(x),
    "CRLF": lambda x: table(x).replace("\n", "\r\n"),
    "CR": lambda x: table(x).replace("\n", "\r"),
    "no last line end": lambda x: table(x).rstrip(),
    "title": lambda x: "My draws\n" + table(x),
    "padded title": lambda x: "My draws;;\n;;\n" + table(x, ";", ","),
    "title above spaces": lambda x: "My three parameters\n" + table(x, " "),
    "separator line": lambda x: "sep=;\n" + table(x, ";"),
    "comments": lambda x: "# made today\n" + table(x) + "# done\n",
    "empty lines": lambda x: "\n" + table(x).replace("\n", "\n \n"),
    "empty rows at the end": lambda x: table(x) + ",,\n,,\n",
    "closing separators": lambda x: each_line(table(x), lambda line: line + ","),
    "empty first column": lambda x: each_line(table(x), lambda line: "," + line),
    "minus sign": lambda x: table(x).replace("-", "−"),
    "one label": lambda x: each_line(table(x), lambda line: line + ",nuts"),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_that_people_save_give_the_clean_result(form, points, saved):
    draws = sb.read_draws(saved(FORMS[form](points)))
    assert draws.names == NAMES
    np.testing.assert_array_equal(draws.values, points[None])


@pytest.mark.parametrize("form", ["clean", "decimal commas", "title", "separator line", "empty lines"])
def test_one_column(form, points, saved):
    np.testing.assert_array_equal(
        sb.read_draws(saved(FORMS[form](points[:, :1]))).values, points[None, :, :1]
    )


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"index": False}, {"index": False, "header": False}, {"header": False}]
)
def test_pandas(dim, named, options, points, tmp_path):
    pd.DataFrame(points[:, :dim], columns=NAMES[:dim] if named else None).to_csv(
        tmp_path / "a.csv", **options
    )
    np.testing.assert_array_equal(sb.read_draws(tmp_path / "a.csv").values, points[None, :, :dim])


@pytest.mark.parametrize("delimiter", [" ", ","])
def test_savetxt_keeps_its_header_in_a_comment(delimiter, points, tmp_path):
    np.savetxt(tmp_path / "a.txt", points, delimiter=delimiter, header="mu,sigma,log_weight")
    draws = sb.read_draws(tmp_path / "a.txt")
    assert draws.names == ["mu", "sigma"]
    np.testing.assert_array_equal(draws.values[0], points[:, :2])
    np.testing.assert_array_equal(draws.log_weights[0], points[:, 2])


@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ","), (" ", ".")])
@pytest.mark.parametrize("row_heading", [['""'], []])
def test_r_with_labels_anywhere_and_rows_in_any_order(separator, decimal, row_heading, points, saved):
    header = [*row_heading, '".draw"', '"theta[1,2]"', '".chain"', '"mu"', '".log_weight"', '".iteration"']
    lines = [separator.join(header)]
    for row in np.random.default_rng(1).permutation(40):
        theta, mu, weight = (repr(float(value)).replace(".", decimal) for value in points[row])
        cells = [f'"{row + 1}"', row + 1, theta, row // 10 + 1, mu, weight, row % 10 + 1]
        lines.append(separator.join(map(str, cells)))
    draws = sb.read_draws(saved("\n".join(lines) + "\n"), burn=2)
    assert draws.names == ["theta[1,2]", "mu"]
    np.testing.assert_array_equal(draws.values, points.reshape(4, 10, 3)[:, 2:, :2])
    np.testing.assert_array_equal(draws.log_weights, points.reshape(4, 10, 3)[:, 2:, 2])
    assert "weighted by .log_weight" in draws.reading


@pytest.mark.parametrize("labels", [[1, 2], ["a", "b"]])
@pytest.mark.parametrize("name", ["Chain", "WALKER", "chain__"])
def test_chains_in_turn(name, labels, points, saved):
    frame = pd.DataFrame(points, columns=NAMES).assign(**{name: labels * 20})
    expected = points.reshape(20, 2, 3).swapaxes(0, 1)
    np.testing.assert_array_equal(sb.read_draws(saved(frame.to_csv(index=False))).values, expected)


def test_an_index_that_starts_again_marks_a_new_chain(points, saved):
    frame = pd.concat([pd.DataFrame(half, columns=NAMES) for half in np.split(points, 2)])
    np.testing.assert_array_equal(sb.read_draws(saved(frame.to_csv())).values, points.reshape(2, 20, 3))


def test_a_constant_step_does_not_make_each_row_a_chain(points, saved):
    frame = pd.DataFrame(points, columns=NAMES).assign(step=1)
    np.testing.assert_array_equal(sb.read_draws(saved(frame.to_csv(index=False))).values, points[None])


def test_arviz_dataframes(points, saved):
    names = [("posterior", "theta[0]", "a"), ("log_likelihood", "y[0]", 0), ("sample_stats", "lp")]
    frame = pd.DataFrame(points, columns=[*map(str, names)]).assign(**{"('z[0]', 0)": [True, False] * 20})
    frame = frame.assign(chain=np.repeat([0, 1], 20))
    draws = sb.read_draws(saved(frame.to_csv()))
    assert draws.names == ["theta[0]", "z[0]"]
    np.testing.assert_array_equal(draws.values.reshape(40, 2), np.c_[points[:, 0], [1, 0] * 20])


def test_a_parameter_may_be_called_step(points, saved):
    assert sb.read_draws(saved(table(points, names=["step", "draw", "chain"]))).values.shape == (1, 40, 3)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("1,NA,2", "Line 7, column sigma: the value is missing, NA or NaN"),
        ("1,nan,2", "Line 7, column sigma: the value is missing"),
        ("1,,2", "Line 7, column sigma: the value is missing"),
        ("#N/A,1,2", "Line 7, column mu: the value is missing"),
        ("1,2,-Inf", "Line 7, column tau: the value is -inf"),
        ("1,2,1e999", "Line 7, column tau: the value is inf"),
        ("#DIV/0!,1,2", "Line 7, column mu: '#DIV/0!' is not a number"),
        ("1,2,0x1A", "Line 7, column tau: '0x1A' is not a number"),
        ('1,"1,234",2', "Line 7, column sigma: '1,234' is not a number. The file's decimal mark is '.'"),
        ("1,2", "Line 7 has 2 cells, but the other rows have 3"),
        ("1,2,3,4", "Line 7 has 4 cells"),
        ('1,"2,3', "Line 7 opens a quotation mark"),
        (",,", "Line 7 is a row of empty cells"),
        ("mu,sigma,tau", "The header is repeated"),
    ],
)
def test_a_fault_is_named_by_its_line_in_the_file(line, expected, points, saved, refusal):
    assert expected in refusal(saved(with_line("# comment\n\n" + table(points), 7, line)))


@pytest.mark.parametrize("line", ["oops,1.5,2.5", "a,b,c", "1.5,2.5", "NA,NA,NA", "oops,oops,2.5"])
def test_a_faulty_first_row_is_not_taken_for_a_header(line, points, saved, refusal):
    assert " 2" in refusal(saved(with_line(table(points), 2, line))).partition(": ")[2]


@pytest.mark.parametrize(("names", "line"), [(["x[1]"], "#DIV/0!"), (["a", "b"], "(0.5) (1.5)")])
def test_a_spoilt_first_draw_does_not_make_the_header_a_title(names, line, points, saved, refusal):
    text = table(points[:, : len(names)], " ", names=names)
    assert "Line 2 holds" in refusal(saved(with_line(text, 2, line)))


def test_faults_outside_the_chosen_draws_do_no_harm(points, saved):
    path = saved(with_line(table(points), 3, "1,NA,2"))
    assert sb.read_draws(path, columns="mu,tau").values.shape == (1, 40, 2)
    np.testing.assert_array_equal(sb.read_draws(path, burn=2).values[0], points[2:])


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda text: "", "empty"),
        (lambda text: "\n\n", "empty"),
        (lambda text: "mu,sigma,tau\n", "no draws"),
        (lambda text: text[:-30], "Line 41 has 2 cells"),
        (lambda text: text[:-12], "Line 41 stops at"),
        (lambda text: text.encode("utf-16"), "UTF-8"),
        (lambda text: text.encode("utf-16-le"), "UTF-8"),
        (lambda text: text.replace("mu", "µ").encode("cp1252"), "UTF-8"),
        (lambda text: text.replace("tau", "mu"), "More than one column is named mu"),
        (lambda text: text.replace("sigma", ""), "Column 2 holds numbers but has no name"),
        (lambda text: text.replace(".", ","), "has 3 cells, but the rows have 6"),
    ],
)
def test_files_that_cannot_be_read(change, expected, points, saved, refusal):
    assert expected in refusal(saved(change(table(points))))


def test_a_row_of_means_is_no_draw(points, saved, refusal):
    text = pd.DataFrame(points, columns=NAMES).to_csv() + "mean,0.1,0.2,0.3\n"
    assert "Line 42, column 1: 'mean'" in refusal(saved(text))


def test_a_column_that_groups_the_rows_is_not_passed_over(points, saved, refusal):
    frame = pd.DataFrame({"sampler": ["mala", "hmc"] * 20, "value": points[:, 0]})
    assert "column sampler: 'mala' is not a number" in refusal(saved(frame.to_csv(index=False)))


def test_a_draw_has_one_row(points, saved, refusal):
    frame = pd.DataFrame(points, columns=NAMES).assign(chain=np.repeat([1, 2], 20), draw=[*range(20)] * 2)
    frame.loc[5, "draw"] = 4
    assert "Line 6 and line 7 are both draw 4" in refusal(saved(frame.to_csv(index=False)))


def test_commas_are_not_guessed_at(saved, refusal):
    assert "may be two numbers, or one" in refusal(saved("1,5\n2,25\n3,5\n"))
    assert sb.read_draws(saved("1,5\n2,25\n3,05\n"), dim=1).values.ravel().tolist() == [1.5, 2.25, 3.05]
    assert sb.read_draws(saved("a,b\n1,5\n2,25\n")).values.ravel().tolist() == [1, 5, 2, 25]
    assert "decimals or thousands" in refusal(saved("a\tb\n1,500\t2,250\n3,125\t7,000\n"))
    assert "'1.234' is not a number" in refusal(saved("a;b\n1.234;0,5\n0,25;0,75\n0,1;0,2\n"))


def test_thousands_separators_before_a_decimal_mark(saved):
    for text in (
        'a,b\n"1,280.5",2.5\n0.5,1.5\n',
        "a;b\n1.280,5;2,5\n0,5;1,5\n",
        "a;b\n1 280,5;2,5\n0,5;1,5\n",
    ):
        assert sb.read_draws(saved(text)).values.ravel().tolist() == [1280.5, 2.5, 0.5, 1.5]


def test_the_separator_can_be_named(saved):
    path = saved("1,5\n2,25\n")
    assert sb.read_draws(path, separator=";").values.ravel().tolist() == [1.5, 2.25]
    assert sb.read_draws(path, separator="comma").values.ravel().tolist() == [1, 5, 2, 25]
    with pytest.raises(sb.Error, match="must be one of"):
        sb.read_draws(path, separator="1")


def test_a_comma_in_a_name_splits_no_number(saved):
    assert sb.read_draws(saved('"theta[1,1]"\n1,5\n2,25\n')).values.ravel().tolist() == [1.5, 2.25]


@pytest.mark.parametrize("name", ["draws[1].csv", "draws.gz", "draws.zip"])
def test_a_name_is_no_pattern_and_tells_no_compression(name, points, saved):
    saved(table(points + 1), "draws1.csv")
    np.testing.assert_array_equal(sb.read_draws(saved(table(points), name)).values[0], points)


@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ","), (" ", ".")])
def test_floats_of_any_size_are_read_exactly(separator, decimal, saved):
    x = np.random.default_rng(0).integers(2**64, size=(500, 3), dtype=np.uint64).view(np.float64)
    x = x[np.isfinite(x).all(axis=1)]
    np.testing.assert_array_equal(sb.read_draws(saved(table(x, separator, decimal))).values[0], x)


def test_a_long_file_with_odd_cells_far_down(saved, refusal):
    """pandas reads it in parts, and gives each part its own type."""
    rows = np.random.default_rng(0).integers(10, 99, 270_000).tolist()
    text = "a;b;c\n" + "".join(f"0,{row};1,5;2,5\n" for row in rows)
    values = sb.read_draws(saved(text + "−1.280,5;1,5;2,5\n"), axes="chain=1,draw,dim").values
    np.testing.assert_array_equal(values[0, :, 0], [*np.divide(rows, 100), -1280.5])
    assert "Line 262,146 has 4 cells" in refusal(saved(with_line(text, 2**18 + 2, "1;2;3;4")))


def test_a_short_row_is_refused_whatever_columns_are_chosen(points, saved, refusal):
    path = saved(with_line(table(points, " "), 7, "1.5 2.5"))
    assert "Line 7 has 2 cells" in refusal(path, columns="mu")


@pytest.mark.parametrize("limit", ["TEXT_BYTES", "TEXT_LINES", "NUMBERS", "COLUMNS"])
def test_limits(limit, points, saved, refusal, monkeypatch):
    monkeypatch.setattr(limits, limit, 2)
    assert "the limit is" in refusal(saved(table(points)))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(
    st.lists(
        st.sampled_from([*'01,,;\t "\n\n#.-', "2.5", "a", "chain", "NA", "[1]", "weight", "\0"]), max_size=30
    )
)
def test_any_text_is_read_or_refused(saved, pieces):
    try:
        values = sb.read_draws(saved("".join(pieces))).values
    except sb.Error:
        return
    assert values.size
    assert np.isfinite(values).all()


def test_a_title_with_an_empty_row_above_one_column(saved, refusal):
    draws = sb.read_draws(saved('My report\n""\nmu\n0.5\n-1.5\n'))
    assert (draws.names, draws.values.ravel().tolist()) == (["mu"], [0.5, -1.5])
    assert "Line 2, column mu" in refusal(saved('mu\n""\n0.5\n-1.5\n'))


def test_a_remark_above_unnamed_columns_is_no_header(saved):
    assert sb.read_draws(saved("# Source: mine\n0.5,1.5\n-1.5,0.25\n2.5,0.75\n")).names == ["x[1]", "x[2]"]


def test_lines_keep_their_numbers_in_a_long_file_with_comments(saved, refusal):
    rows = [f"{value}\r\n# é\r\n" for value in np.random.default_rng(0).normal(size=20_000)]
    assert "Line 40,002, column mu" in refusal(saved("".join(["mu\r\n", *rows, "nan\r\n"])))
