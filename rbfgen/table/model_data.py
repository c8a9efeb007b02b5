"""A table matched to the inputs and outputs of an existing model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rbfgen.arrays import Array, Bools, Floats, Ints
from rbfgen.errors import InputError
from rbfgen.model import Column, Label, Network
from rbfgen.model.series import sample_names
from rbfgen.table.categories import as_known_categories
from rbfgen.table.field import Field
from rbfgen.table.files import Paths, open_table
from rbfgen.table.grid import UNNAMED_AXES
from rbfgen.table.labels import Labels, read_labels
from rbfgen.table.lags import build_lagged_rows
from rbfgen.table.options import DEFAULT_READING, ReadOptions
from rbfgen.table.recordings import find_windows, labels_from_names
from rbfgen.table.roles import known_values
from rbfgen.table.spelling import fold, shown
from rbfgen.table.table import Table, listed


@dataclass(frozen=True, eq=False)
class ModelData:
    X: Floats
    y: Array | None  # as in TrainingData; None if the table lacks the outputs
    notes: list[str]
    rows: Ints  # for each row of X, its place among the table's rows, from 0
    n_table_rows: int
    line: Callable[[int], str]  # as Table.line
    samples: Floats  # every row of the table, in the columns that X is made from


def read_model_data(
    paths: Paths,
    network: Network,
    *,
    reading: ReadOptions = DEFAULT_READING,
    with_outputs: bool = True,
) -> ModelData:
    """Without `with_outputs`, y is None, and no fault in an output column matters."""
    lags, window = network.lags, network.window
    names, columns, used = _wanted_columns(network)
    from_file_names = bool(network.classes and network.classes.from_file_names)
    with open_table(paths, reading) as table:
        inputs, outputs = _match(table, network, names, columns, used)
        read = [field for field in (*inputs, *outputs) if field]
        known = {*read, *map(table.named, network.output_names)}
        table.note_unused([f for f in table.fields if f not in known], "not in the model")
        if from_file_names or not with_outputs:
            outputs = []
        for index, (field, column) in enumerate(zip(inputs, columns, strict=False)):
            if field and column.categories and used[index]:
                inputs[index] = as_known_categories(table, field, column.categories)
        missing = {
            field: table.missing_numbers(field)
            for field, matters in zip(inputs, used, strict=True)
            if field and matters
        }
        labels = _labels(table, outputs[0], network) if outputs and network.classes else None
        if from_file_names and with_outputs:
            labels = _respelled(labels_from_names(table), network)
        for field in outputs:
            missing[field] = labels.missing if labels else table.missing_numbers(field)
        usable = table.usable_rows(missing)

        samples = np.empty((len(usable), len(names)))
        for index, source in enumerate(inputs):
            # An input without effect may be absent or hold anything, but X stays finite.
            values = source.numbers if source else np.nan
            samples[:, index] = np.where(np.isnan(values), columns[index].low, values)
        if window:
            starts = find_windows(table, window, read, usable, *([labels.codes] if labels else []))
            rows, X = starts + window.length - 1, window.inputs(samples, starts)
        elif lags:
            rows, X = build_lagged_rows(table, read, samples, usable, lags)
        else:
            rows, X = np.flatnonzero(usable), samples[usable]
        y = labels.of(rows) if labels else None
        if outputs and not labels:
            y = np.column_stack([field.numbers[rows] for field in outputs])
        return ModelData(X, y, table.notes, rows, len(table.lines), table.line, samples)


def _wanted_columns(network: Network) -> tuple[list[str], Sequence[Column], Bools]:
    """The names and ranges of the columns that the inputs are made from, and which ones matter."""
    if window := network.window:
        return window.channel_names, [each.column for each in window.channels], window.used_channels
    names = sample_names(network) if network.lags else network.input_names
    used = np.array(network.layer.used_inputs.reshape(-1, len(names)).any(axis=0))
    if network.novelty_layer is not None:
        used |= network.novelty_layer.used_inputs.reshape(-1, len(names)).any(axis=0)
    if network.lags:
        used[-network.n_outputs :] = True
    return names, network.inputs, used


def _match(
    table: Table, network: Network, names: list[str], columns: Sequence[Column], used: Bools
) -> tuple[list[Field | None], list[Field]]:
    """The column of each input, and those of the outputs if the table has them all."""
    if table.is_grid and len(names) == 2 and len(network.output_names) == 1:
        return _match_grid(table, names, columns, used)
    inputs = [table.named(name) for name in names]
    outputs = [table.named(name) for name in network.output_names]
    lacking = [
        name
        for name, field, matters in zip(names, inputs, used, strict=True)
        if matters and not field
    ]
    model_has_names = names != [f"x{index}" for index in range(len(names))]
    by_order = not table.has_header or not (model_has_names or any(inputs))
    widths = (len(names), len(names) + (0 if network.lags else len(outputs)))
    if lacking and by_order and len(table.fields) in widths:
        _check_order(table, table.fields, columns, used)
        inputs = list(table.fields[: len(names)])
        outputs = list(table.fields[-len(outputs) :] if len(table.fields) == widths[1] else [])
    elif lacking:
        raise InputError(
            f"the model needs {listed(map(shown, lacking))}, but the columns are {table.names()}. "
            "Name the columns in a header as they were named in training."
        )
    found = [field for field in inputs if field]
    if len(set(found)) < len(found):
        twice = next(field for field in found if found.count(field) > 1)
        raise InputError(f"{twice} matches two of the model's inputs. Add the other one.")
    filled = [field for field in outputs if field and field.kind != "empty"]
    shared = not network.lags and set(filled) & set(found)
    return inputs, filled if len(filled) == len(outputs) and not shared else []


def _match_grid(
    table: Table, names: list[str], columns: Sequence[Column], used: Bools
) -> tuple[list[Field | None], list[Field]]:
    """A grid's values are the output. An axis that its corner does not name is the input left."""
    *axes, values = table.fields
    if any(table.named(a) is b for a, b in zip(names, axes[::-1], strict=True)):
        axes.reverse()
    for axis, name in zip(axes, names, strict=True):
        if table.named(name) is not axis and {axis.name, name}.isdisjoint(
            (*UNNAMED_AXES, "x0", "x1")
        ):
            raise InputError(f"the model needs {shown(name)}, but the grid has {shown(axis.name)}.")
    if [axis.name for axis in axes] != names:
        _check_order(table, axes, columns, used)
    return list(axes), [] if values.kind == "empty" else [values]


def _check_order(table: Table, fields: list[Field], columns: Sequence[Column], used: Bools) -> None:
    """With no names to go by, each column must at least look like the input in its place."""
    for field, column, matters in zip(fields, columns, used, strict=False):
        values = known_values(field)
        low, high = column.default_accepted  # wider than a sweep's: this only matches columns
        if matters and values.size and not low <= np.median(values) <= high:
            raise InputError(
                f"the columns have no names to match, and {field} is unlike the model's input "
                f"{shown(column.name)} ({column.low:g} to {column.high:g}). Add a header with the "
                f"model's names: {listed(shown(each.name) for each in columns)}."
            )
    table.notes.append("With no names to match, the columns were taken in the model's order.")


def _labels(table: Table, field: Field, network: Network) -> Labels:
    assert network.classes
    numeric = not isinstance(network.classes.labels[0], str) and field.kind != "text"
    return _respelled(read_labels(table, field, numeric), network)


def _respelled(labels: Labels, network: Network) -> Labels:
    """The true labels, spelled as the model spells them where that leaves no doubt."""
    assert network.classes
    known = network.classes.labels

    def respelled(label: Label) -> Label:
        alike = [other for other in known if other == label] or [
            other for other in known if fold(str(other)) == fold(str(label))
        ]
        return alike[0] if len(alike) == 1 else label

    return Labels([respelled(label) for label in labels.distinct], labels.codes)
