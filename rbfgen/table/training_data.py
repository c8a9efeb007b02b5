"""A table divided into the inputs and outputs of a new model."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rbfgen.arrays import Array, Floats, Ints
from rbfgen.errors import InputError
from rbfgen.model import Column
from rbfgen.model.limits import MAX_INPUTS, MAX_NAME_LENGTH, MAX_OUTPUTS, check_count
from rbfgen.model.sentinels import find_sentinel
from rbfgen.model.series import lagged_names
from rbfgen.model.window import Framing, Window
from rbfgen.table import recordings
from rbfgen.table.categories import CategoryField, as_categories, as_known_categories
from rbfgen.table.choice import choose_inputs, default_output
from rbfgen.table.field import Field
from rbfgen.table.files import Paths, open_table
from rbfgen.table.labels import (
    Labels,
    check_spellings,
    is_numeric,
    is_swept,
    looks_like_classes,
    might_be_classes,
    names_a_class,
    read_labels,
)
from rbfgen.table.lags import NO_CLASSES, build_lagged_rows
from rbfgen.table.options import DEFAULT_READING, ReadOptions
from rbfgen.table.runs import number_groups, number_runs
from rbfgen.table.table import Table, listed


@dataclass(frozen=True, eq=False)
class TrainingData:
    X: Floats
    y: Array  # regression: (rows, outputs); classification: a label for each row
    input_names: list[str]
    output_names: list[str]
    task: Literal["regression", "classification", "anomaly"]
    sample_weight: Floats | None
    groups: Ints  # rows with the same number are held out together
    notes: list[str]  # what was chosen, skipped or dropped, to tell the user
    window: Window | None = None  # X has every feature that it offers, and a row for each window
    starts: Ints | None = None  # the first sample of each
    name_row: Callable[[int], str] = str  # where a row of X stands in its file
    # The words of each input that holds their numbers, by its name.
    categories: Mapping[str, tuple[str, ...]] = dataclasses.field(default_factory=dict)


def read_training_data(
    paths: Paths,
    *,
    predict: Sequence[str] = (),
    features: Sequence[str] = (),
    ignore: Sequence[str] = (),
    task: str = "auto",
    lags: int = 0,
    framing: Framing | None = None,
    label_from_name: bool = False,
    weight: str | None = None,
    group: str | None = None,
    keep_outliers: bool = False,
    known_inputs: Sequence[Column] = (),
    reading: ReadOptions = DEFAULT_READING,
) -> TrainingData:
    """Columns are given by name or by number from 1; one string may list several, with commas.

    `known_inputs` are those of a model that is to be refitted, whose words keep their numbers.
    """
    if task not in ("auto", "regression", "classification", "anomaly") or lags < 0:
        raise InputError(
            "task must be auto, regression, classification or anomaly, and lags at least 0."
        )
    if (is_anomaly := task == "anomaly") and (predict or lags or label_from_name):
        raise InputError(
            "an anomaly model has no output, so it takes none of --predict, --lags and "
            "--label-from-name."
        )
    if lags and framing:
        raise InputError("give --lags or --window, not both.")
    if lags and (label_from_name or task == "classification"):
        raise InputError(NO_CLASSES)
    if label_from_name and (predict or task == "regression"):
        raise InputError("--label-from-name goes with neither --predict nor regression.")
    with open_table(paths, reading) as table:
        given = {"--predict": predict, "--features": features, "--ignore": ignore}
        given |= {"--weight": weight or (), "--group": group or ()}
        inputs, outputs, weights, grouping = _divide(
            table, given, bool(lags or framing), label_from_name, is_anomaly
        )
        if label_from_name:
            labels: Labels | None = recordings.labels_from_names(table)
        else:
            labels = None if is_anomaly else _choose_task(table, inputs, outputs, task, lags)
        if not (lags or framing):
            known = {table.named(c.name): c.categories for c in known_inputs if c.categories}
            inputs = [as_known_categories(table, f, known[f]) if f in known else f for f in inputs]
            inputs = [as_categories(table, f, outputs) if f.kind == "text" else f for f in inputs]
        advice = " --ignore leaves the column out." if len(inputs) > 1 and not features else ""
        missing = {field: table.missing_numbers(field, advice) for field in inputs}
        missing |= {field: table.missing_numbers(field) for field in weights}
        for field in outputs:
            missing[field] = labels.missing if labels else table.missing_numbers(field)
        groups = number_runs(table, inputs + outputs)
        for field in grouping:
            groups = number_groups(table, field)
            missing[field] = missing.get(field, False) | (groups < 0)
        usable = table.usable_rows(missing)
        if grouping and not np.ptp(groups[usable]):
            raise InputError(f"--group needs several values, and {grouping[0]} has one.")
        for field in [] if keep_outliers else inputs if labels else inputs + outputs:
            _check_sentinel(table, field, np.flatnonzero(usable), bool(framing) and field in inputs)

        input_names = [field.name for field in inputs]
        output_names = [field.name for field in outputs] or ["class"] * label_from_name
        rows = np.flatnonzero(usable)
        window = starts = None
        if framing:
            if not inputs:
                raise InputError(f"no column of numbers is left as a channel: {table.names()}.")
            steady = (groups, labels.codes) if labels else (groups,)
            found = recordings.find_windows(table, framing, inputs + outputs, usable, *steady)
            if labels:
                recordings.check_every_class_has_a_window(table, labels, found)
            samples = np.column_stack([field.numbers for field in inputs])
            window = Window.offering(framing, samples[usable], input_names, is_anomaly)
            if len(starts := window.thinned(found)) < len(found):
                table.notes.append(
                    f"Took {len(starts):,} of {len(found):,} windows, evenly spread."
                )
            rows, X = starts + window.length - 1, window.inputs(samples, starts)
            input_names = window.input_names
        elif lags:
            sample = inputs + outputs
            samples = np.column_stack([field.numbers for field in sample])
            rows, X = build_lagged_rows(table, sample, samples, usable, lags, groups)
            input_names = lagged_names(input_names + output_names, lags)
        else:
            X = _matrix(inputs, rows)
        return TrainingData(
            X,
            labels.of(rows) if labels else _matrix(outputs, rows),
            input_names,
            output_names,
            "anomaly" if is_anomaly else "classification" if labels else "regression",
            _weights(table, weights[0], rows) if weights else None,
            groups[rows],
            table.notes,
            window,
            starts,
            lambda row: f"line {table.line(rows[row])}",
            {f.name: f.categories for f in inputs if isinstance(f, CategoryField)},
        )


def _divide(
    table: Table,
    given: dict[str, Sequence[str]],
    is_series: bool,
    label_from_name: bool,
    is_anomaly: bool,
) -> tuple[list[Field], list[Field], list[Field], list[Field]]:
    """The columns of inputs, of outputs, of row weights and of groups."""
    chosen = {option: table.select(option, values) for option, values in given.items()}
    outputs, inputs, ignored, weights, grouping = chosen.values()
    # A group can be an input or an output too, as when each temperature is held out whole.
    chosen["--group"] = [field for field in grouping if field not in (*inputs, *outputs, *ignored)]
    claimed: dict[Field, str] = {}
    for option, fields in chosen.items():
        for field in fields:
            if claimed.setdefault(field, option) != option:
                raise InputError(f"{claimed[field]} and {option} both name {field}. Choose one.")
    for option, fields in (("--weight", weights), ("--group", grouping)):
        if len(fields) > 1:
            raise InputError(f"{option} takes one column.")
    if not (label_from_name or is_anomaly):
        outputs = outputs or [default_output(table, claimed)]
    spare = [field for field in table.fields if field not in claimed and field not in outputs]
    if inputs:
        table.note_unused(spare, "not in --features")
    else:
        leaks = list(filter(names_a_class, spare)) if label_from_name else []
        table.note_unused(leaks, "the files' names give the class")
        spare = [field for field in spare if field not in leaks]
        inputs = choose_inputs(table, spare, outputs, is_series, reads_constants=is_anomaly)
    table.note_unused(ignored, "in --ignore")
    table.note_unused(chosen["--group"], "in --group; name it in --features to use it too")
    check_count("inputs", len(inputs), MAX_INPUTS)
    check_count("outputs", len(outputs), MAX_OUTPUTS)
    for field in inputs + outputs:
        check_count("characters in a column name", len(field.name), MAX_NAME_LENGTH)
        if len(twins := [f.position for f in inputs + outputs if f.name == field.name]) > 1:
            raise InputError(
                f"columns {listed(sorted(twins))} all go by the name {field.name!r}. "
                "Give each a name of its own."
            )
        if field.kind == "empty":
            raise InputError(f"{field} has no values. Fill it in, or choose another.")
    return inputs, outputs, weights, grouping


def _choose_task(
    table: Table, inputs: list[Field], outputs: list[Field], task: str, lags: int
) -> Labels | None:
    """The labels, if the task is classification."""
    field, only_regression = outputs[0], lags > 0 or len(outputs) > 1
    if task == "classification" and only_regression:
        raise InputError("--task classification takes one --predict column.")
    if lags and field.kind == "text":
        table.missing_numbers(field, f" {NO_CLASSES}")
    if task == "regression" or only_regression or (table.is_grid and task == "auto"):
        return None
    if task == "auto":
        if field.kind in ("number", "quantity", "time"):
            table.missing_numbers(field, " For class labels, give --task classification.")
        if not looks_like_classes(field) or is_swept(field, inputs):
            if might_be_classes(field):
                table.notes.append(
                    f"Chose regression, though {field} holds only whole numbers; "
                    "if they are classes, give --task classification."
                )
            return None
    labels = read_labels(table, field, is_numeric(table, field))
    count = len(labels.distinct)
    if not 2 <= count <= MAX_OUTPUTS:
        raise InputError(
            f"a classifier takes 2 to {MAX_OUTPUTS} classes, and {field} has {count:,}. "
            "Choose another column with --predict, or give --task regression."
        )
    if task == "auto":
        check_spellings(table, field, labels)
        if field.kind == "number":
            table.notes.append(
                f"Chose classification, since {field} holds only {count} different whole "
                "numbers; if they are amounts, give --task regression."
            )
    return labels


def _check_sentinel(table: Table, field: Field, rows: Ints, may_be_a_knock: bool) -> None:
    if found := find_sentinel(field.numbers[rows]):
        value, low, high = found
        row = rows[np.argmax(field.numbers[rows] == value)]
        cell = field.cells.texts[row]
        loses_a_class = not table.dropping_options(field, [cell])
        fix = "remove it" if loses_a_class else f"give --missing {cell} --drop-missing"
        remark = (
            f"line {table.line(row)}, {field}: {cell} lies far from the other values, which run "
            f"from about {low:.4g} to {high:.4g}. If it marks a failed reading, {fix}"
        )
        if not may_be_a_knock:
            raise InputError(f"{remark}; if it is real, give --keep-outliers.")
        table.notes.append(f"Kept as a knock: {remark}.")


def _matrix(fields: list[Field], rows: Array) -> Floats:
    return np.column_stack([np.zeros((len(rows), 0)), *(field.numbers[rows] for field in fields)])


def _weights(table: Table, field: Field, rows: Ints) -> Floats:
    weights = field.numbers[rows]
    if (weights < 0).any():
        line = table.line(rows[np.argmax(weights < 0)])
        raise InputError(f"line {line}, {field}: a weight must not be negative.")
    if not weights.any():
        raise InputError(f"every weight in {field} is 0. Choose another column for --weight.")
    return weights
