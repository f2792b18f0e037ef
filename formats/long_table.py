"""Long tables, which have a row for each variable of each draw, as tables with a column for each variable."""

from dataclasses import replace

import numpy as np

from samplerbench.core.errors import Error
from samplerbench.formats.cells import Table
from samplerbench.formats.names import counted, join_name
from samplerbench.formats.roles import ROW_LABELS, bare, is_label, statistics
from samplerbench.formats.weights import names_weights

_VARIABLE = ("variable", "parameter", "param", "name", "term", "key")


def _variable_of_rows(table: Table, variable: int, indices: list[int]) -> tuple[list[str], np.ndarray]:
    """The names of the variables in the order of the file, and each row's place among them."""
    coded = [table.coded(position) for position in (variable, *indices)]
    combined = coded[0][1]
    for words, codes in coded[1:]:
        combined = np.unique(combined * len(words) + codes, return_inverse=True)[1]
    _, first_rows, place = np.unique(combined, return_index=True, return_inverse=True)
    names = []
    for row in np.sort(first_rows):
        name, *index = (words[codes[row]] for words, codes in coded)
        names.append(join_name(name, [part.removesuffix(".0") for part in index if part not in ("", "NA")]))
    return names, np.argsort(np.argsort(first_rows))[place]


def widened(table: Table) -> Table:
    """A table with a column of words such as `variable` beside `value` is long. Others stay as they are."""
    header = table.header or []
    variable = next((at for at in table.texts if header and bare(header[at]) in _VARIABLE), None)
    if variable is None:
        return table
    if (value := next((at for at, name in enumerate(header) if bare(name) == "value"), None)) is None:
        return table
    others = [at for at, name in enumerate(header) if at not in (variable, value)]
    others = [at for at in others if not ROW_LABELS.fullmatch(header[at])]
    labels, recorded = [at for at in others if is_label(header[at])], statistics(header)
    of_draws = [at for at in others if at in labels or header[at] in recorded or names_weights(header[at])]
    # The rest are indices, as tidybayes gives them for theta[i], unless they never change.
    indices = [at for at in others if at not in of_draws and len(table.coded(at)[0]) > 1]
    for at in indices:
        if not table.starts_with_text(at) and (np.nan_to_num(table.numbers(at)) % 1).any():
            if len(table.coded(variable)[0]) == 1:  # a wide table, with one word in every row
                return table
            raise Error(
                f"It is a long table, but {header[at]!r} labels neither draws nor variables. Drop it."
            )

    words, word_of_row = table.coded(variable)
    table.require_filled(variable, np.array([bool(word) for word in words])[word_of_row])
    names, place = _variable_of_rows(table, variable, indices)
    lengths = np.bincount(place)
    if lengths.min() < lengths.max():
        raise Error(
            f"It is a long table with {counted(lengths.min(), 'value')} of {names[lengths.argmin()]}, but "
            f"{lengths.max():,} of {names[lengths.argmax()]}. Give every variable a value in each draw."
        )
    codes = {at: table.coded(at)[1] for at in of_draws}
    rows = np.lexsort([*(codes[at] for at in labels), place]).reshape(len(names), -1)
    rows = rows[:, np.argsort(rows[0])]
    for at in of_draws:
        if not (alike := (codes[at][rows] == codes[at][rows[0]]).all(axis=1)).all():
            raise Error(
                f"It is a long table in which {names[0]} and {names[alike.argmin()]} differ in their "
                f"{header[at]!r}. Give every variable a value in each draw."
            )
    values = table.numbers(value)
    columns = [column[rows[0]] for column in table.load(of_draws)]
    columns += list(values[rows])
    return replace(
        table,
        header=[*(header[at] for at in of_draws), *names],
        width=len(columns),
        rows=rows.shape[1],
        load=lambda positions: [columns[position] for position in positions],
        place=lambda row: f"the draw that begins on {table.place(rows[:, row].min())}",
        notes=[*table.notes, "a row for each variable of each draw"],
        texts=(),
    )
