"""rbfgen evaluate"""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from rbfgen.arrays import Array, Floats
from rbfgen.cli.column_options import by_column
from rbfgen.cli.common import (
    data_argument,
    json_option,
    model_argument,
    print_json,
    print_table,
    say,
)
from rbfgen.cli.table_options import table_options
from rbfgen.errors import CheckFailed, InputError
from rbfgen.model import Classes, Network, load, metrics, series
from rbfgen.model.limits import MAX_OUTPUTS
from rbfgen.model.specification import ErrorLimit, error_limits
from rbfgen.table import ModelData, ReadOptions, read_model_data
from rbfgen.table.prediction import Answers, chip_alarms, chip_answers
from rbfgen.table.spelling import shown
from rbfgen.table.table import listed

_MEASURES = {"rmse": metrics.rmse, "r2": metrics.r_squared, "worst_error": metrics.worst_error}
_MEASURE_TITLES = ("RMSE", "R²", "worst error")
_FORECASTS = {
    "repeat_last": "one step, repeating the last value",
    "free_run": "free run",
    "free_run_repeat_last": "free run, repeating the last value",
}


@click.command()
@model_argument
@data_argument
@click.option(
    "--max-error",
    multiple=True,
    metavar="[COL=]E",
    help="Exit 1 if a row is further off than E, or than a share such as 0.5%.",
)
@click.option(
    "--min-accuracy", metavar="A", help="Exit 1 if fewer rows are right than A: 0.95, or 95%."
)
@table_options
@json_option
def command(
    model: Path,
    data: tuple[Path, ...],
    max_error: tuple[str, ...],
    min_accuracy: str | None,
    reading: ReadOptions,
    as_json: bool,
) -> None:
    """Score MODEL against the true outputs in DATA, which is tables or folders of them.

    The figures are those that the chip gets. A refused row is a wrong one for a classifier; for a
    regressor it counts with the answer for the nearest accepted input.

    A regressor gets RMSE, R² and worst error; a classifier, accuracy and a confusion matrix; an
    anomaly model, the share of rows that it flags. A time-series model is scored one step ahead
    and over a free run on its own outputs, each beside repeating the last measured value.
    """
    network = load(model)
    if (max_error and network.head != "regression") or (min_accuracy and not network.classes):
        raise InputError("--max-error is for a regressor, and --min-accuracy for a classifier.")
    names = network.output_names
    limits = error_limits(by_column("--max-error", "[COL=]E", max_error, names, str), names)
    least_share = _share(min_accuracy or "0")
    table = read_model_data(data, network, reading=reading, with_outputs=not network.anomaly)
    if table.y is None and network.detects_anomalies and not min_accuracy:
        _count_alarms(network, table, as_json)
        return
    if table.y is None:
        raise InputError(
            f"{data[0]} has no true values to compare with: it needs "
            f"{listed(map(shown, network.output_names))}. If they have another name, rename the "
            "column, or import the model with output_names. Without them, use rbfgen predict."
        )
    answers = chip_answers(network, table)
    for note in table.notes + answers.notes:
        say(note)
    result: dict[str, Any] = {"rows": len(table.X), "outputs": names}
    result["refused"] = int(answers.refused.sum())
    if network.classes:
        result |= _score_labels(network.classes, table.y, answers)
    else:
        result |= _score_values(table.y, answers.predicted)
    if network.lags:
        result |= _score_series(network, table, table.y)
    if as_json:
        print_json(result)
    elif network.classes:
        _print_labels(result)
    else:
        _print_values(result)
    if not network.classes:
        if misses := list(_missed_limits(table, table.y, answers, names, limits)):
            raise CheckFailed("\n  ".join(misses))
    elif result["accuracy"] < least_share:
        raise CheckFailed(f"the accuracy is {result['accuracy']:.2%}, below {least_share:.2%}.")


def _count_alarms(network: Network, table: ModelData, as_json: bool) -> None:
    for note in table.notes:
        say(note)
    is_alarm = chip_alarms(network, chip_answers(network, table))
    culprits = Counter(np.array(network.input_names)[network.blame(table.X[is_alarm])].tolist())
    result = {"rows": len(is_alarm), "refused": 0, "flagged": float(is_alarm.mean())}
    if as_json:
        print_json(
            result | {"outputs": network.output_names, "blame": dict(culprits.most_common())}
        )
        return
    click.echo(f"Flagged {100 * is_alarm.mean():.2f} % ({is_alarm.sum():,} of {_rows(result)})")
    if culprits:
        click.echo()
        counts = [[_printable(name), count] for name, count in culprits.most_common()]
        print_table(["most to blame", "rows"], counts)


def _share(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (share := float(text.removesuffix("%")) / (100 if "%" in text else 1)) <= 1:
            return share
    raise InputError(f"--min-accuracy is {text!r}. Give a share such as 0.95, or 95%.")


def _missed_limits(
    table: ModelData, truth: Floats, answers: Answers, names: list[str], limits: list[ErrorLimit]
) -> Iterator[str]:
    for name, limit, *pair in zip(names, limits, truth.T, answers.predicted.T, strict=True):
        errors = limit.errors(*pair)
        if count := np.count_nonzero(errors > limit.size):
            yield (
                f"{shown(name)} is off by more than {limit} on {count:,} of {len(errors):,} rows, "
                f"and by {replace(limit, size=errors.max())} on line "
                f"{table.line(table.rows[errors.argmax()])}."
            )


def _score_values(truth: Floats, predicted: Floats) -> dict[str, Any]:
    """None stands for a measure that is undefined, or that diverged."""
    with np.errstate(all="ignore"):
        scores = {key: measure(truth, predicted).tolist() for key, measure in _MEASURES.items()}
    return {key: [x if math.isfinite(x) else None for x in row] for key, row in scores.items()}


def _score_series(network: Network, table: ModelData, truth: Floats) -> dict[str, Any]:
    last = series.last_outputs(table.X, network.lags, network.n_outputs)
    forecasts = (
        last,
        series.free_run(network, table.X, table.rows),
        last[series.run_starts(table.rows)],
    )
    return {
        key: _score_values(truth, forecast)
        for key, forecast in zip(_FORECASTS, forecasts, strict=True)
    }


def _score_labels(classes: Classes, truth: Array, answers: Answers) -> dict[str, Any]:
    present = set(truth.tolist())
    unknown = sorted(present - set(classes.labels))
    if unknown:
        remark = f"the model does not know the labels {listed(map(shown, map(str, unknown)))}"
        if len(unknown) > MAX_OUTPUTS or len(unknown) == len(present):
            known = listed(map(shown, map(str, classes.labels)))
            raise InputError(f"{remark}. Label the rows as in training: {known}.")
        say(f"Counted as errors: {remark}.")
    labels = [*classes.labels, *unknown]
    accepted = ~answers.refused
    confusion = metrics.confusion_matrix(truth[accepted], answers.predicted[accepted], labels)
    n_true = metrics.confusion_matrix(truth, truth, labels).diagonal()

    def right_shares(counts: Array) -> dict[str, float | None]:
        parts = zip(labels, confusion.diagonal().tolist(), counts.tolist(), strict=True)
        return {str(label): right / count if count else None for label, right, count in parts}

    return {
        "accuracy": float(np.trace(confusion) / len(truth)),
        "labels": labels,
        "confusion": confusion.tolist(),
        "recall": right_shares(n_true),
        "precision": right_shares(confusion.sum(axis=0)),
    }


def _printable(text: object) -> str:
    return str(text) if str(text).isprintable() else repr(text)


def _print_labels(result: dict[str, Any]) -> None:
    right = np.trace(result["confusion"])
    click.echo(f"Accuracy {100 * result['accuracy']:.2f} % ({right:,} of {_rows(result)})\n")
    labels = list(map(_printable, result["labels"]))
    shares = [
        ["-" if share is None else f"{100 * share:.1f} %" for share in result[key].values()]
        for key in ("recall", "precision")
    ]
    rows = zip(labels, result["confusion"], *shares, strict=True)
    print_table(
        ["true \\ predicted", *labels, "recall", "precision"],
        [[label, *counts, recall, precision] for label, counts, recall, precision in rows],
    )


def _rows(result: dict[str, Any]) -> str:
    refused = f"; the C refuses {result['refused']:,} of them" if result["refused"] else ""
    return f"{result['rows']:,} rows{refused}"


def _print_values(result: dict[str, Any]) -> None:
    forecasts = {"one step": result}
    forecasts |= {title: result[key] for key, title in _FORECASTS.items() if key in result}
    table = [["output", "forecast", *_MEASURE_TITLES]]
    for index, name in enumerate(result["outputs"]):
        for title, scores in forecasts.items():
            values = [scores[key][index] for key in _MEASURES]
            figures = ["-" if value is None else f"{value:.5g}" for value in values]
            table.append([_printable(name), title, *figures])
    if len(forecasts) == 1:
        table = [[name, *figures] for name, _, *figures in table]
    click.echo(f"{_rows(result)}\n")
    print_table(table[0], table[1:])
