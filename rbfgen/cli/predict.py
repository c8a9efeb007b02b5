"""rbfgen predict"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import click
import numpy as np

from rbfgen.cli.common import data_argument, json_option, model_argument, print_json, say
from rbfgen.cli.table_options import table_options
from rbfgen.model import Label, load
from rbfgen.table import ReadOptions, read_model_data
from rbfgen.table.prediction import chip_answers
from rbfgen.table.spelling import is_number

_ROWS_PER_WRITE = 10_000
_FORMULA = re.compile(r"\s*[=+\-@].", re.DOTALL)
_NEEDS_QUOTES = re.compile(r'[,;"\t\r\n]|^ | $')


@click.command()
@model_argument
@data_argument
@table_options
@json_option
def command(model: Path, data: tuple[Path, ...], reading: ReadOptions, as_json: bool) -> None:
    """Print MODEL's predictions for DATA, which is tables or folders of them, as CSV.

    Columns are matched by name, in any order. Each row of DATA gets one row of values or labels;
    its cells are empty if the row was dropped, or only starts a time series. A model with a window
    gets one row for each window instead.
    """
    network = load(model)
    table = read_model_data(data, network, reading=reading, with_outputs=False)
    answers = chip_answers(network, table)
    for note in table.notes + answers.notes:
        say(note)
    names = network.output_names
    cells = np.full((table.n_table_rows, len(names)), None, object)
    cells[table.rows] = answers.predicted.reshape(len(table.rows), -1)
    ends = {}
    if network.window:
        cells, ends = cells[table.rows], {"last_samples": table.rows.tolist()}
    if as_json:
        print_json({"outputs": names, "predictions": cells.tolist(), **ends})
        return
    _write_csv([names])
    for start in range(0, len(cells), _ROWS_PER_WRITE):
        _write_csv(cells[start : start + _ROWS_PER_WRITE].tolist())


def _write_csv(rows: Iterable[Sequence[Label | None]]) -> None:
    # A lone empty cell is quoted, since readers skip an empty line.
    text = "".join((",".join(map(_csv_cell, row)) or '""') + "\n" for row in rows)
    click.echo(text.encode(), nl=False)  # UTF-8, whatever the locale


def _csv_cell(cell: Label | None) -> str:
    """Text stays text in a spreadsheet, whichever separator that one expects."""
    if not isinstance(cell, str):
        return "" if cell is None else str(cell)
    if _FORMULA.match(cell) and not is_number(cell):
        cell = f"'{cell}"
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell
