"""rbfgen predict"""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import click
import numpy as np

from rbfgen.arrays import Array, Floats
from rbfgen.cli.common import data_argument, json_option, model_argument, print_json, say
from rbfgen.cli.table_options import table_options
from rbfgen.model import Label, Network, load
from rbfgen.model.columns import accepted_limits
from rbfgen.table import ReadOptions, read_model_data
from rbfgen.table.prediction import Answers, chip_alarms, chip_answers, chip_novelty
from rbfgen.table.spelling import is_number

_ROWS_PER_WRITE = 10_000
_FORMULA = re.compile(r"\s*[=+\-@].", re.DOTALL)
_NEEDS_QUOTES = re.compile(r'[,;"\t\r\n]|^ | $')


@click.command()
@model_argument
@data_argument
@click.option("--proba", is_flag=True, help="Add each class's probability.")
@click.option("--novelty", is_flag=True, help="Add the novelty, and above 1 the input to blame.")
@table_options
@json_option
def command(
    model: Path,
    data: tuple[Path, ...],
    proba: bool,
    novelty: bool,
    reading: ReadOptions,
    as_json: bool,
) -> None:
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
    columns = list(_columns(network, table.X, answers, proba, novelty))
    names = [name for name, _ in columns]
    cells = np.full((table.n_table_rows, len(names)), None, object)
    for index, (_, values) in enumerate(columns):
        cells[table.rows, index] = values
    ends = {}
    if network.window:
        cells, ends = cells[table.rows], {"last_samples": table.rows.tolist()}
    if as_json:
        print_json({"outputs": names, "predictions": cells.tolist(), **ends})
        return
    _write_csv([names])
    for start in range(0, len(cells), _ROWS_PER_WRITE):
        _write_csv(cells[start : start + _ROWS_PER_WRITE].tolist())


def _columns(
    network: Network, X: Floats, answers: Answers, proba: bool, novelty: bool
) -> Iterator[tuple[str, Array]]:
    yield from zip(network.output_names, answers.predicted.reshape(len(X), -1).T, strict=True)
    if proba:
        # As in the C, they are those of the nearest accepted input.
        nearest = np.clip(X, *accepted_limits(network.inputs))
        probabilities = network.predict_proba(np.where(answers.refused[:, None], nearest, X))
        labels = network.classes.labels if network.classes else ()
        yield from zip((f"P({label})" for label in labels), probabilities.T, strict=True)
    if network.anomaly:
        yield "anomaly", 1 * (is_novel := chip_alarms(network, answers))
    elif novelty:
        scores = chip_novelty(network, X)
        yield "novelty", scores
        is_novel = scores > 1
    else:
        return
    yield "blame", np.array([*network.input_names, None])[np.where(is_novel, network.blame(X), -1)]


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
