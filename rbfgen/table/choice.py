"""The output and the inputs, where the user names none."""

from collections.abc import Mapping

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.errors import InputError
from rbfgen.table import roles
from rbfgen.table.categories import helps_as_categories
from rbfgen.table.field import Field
from rbfgen.table.spelling import shown
from rbfgen.table.table import Table


def default_output(table: Table, claimed: Mapping[Field, str]) -> Field:
    """The last column that is neither ignored nor the weight, if it could be an output."""
    fields = [field for field in table.fields if claimed.get(field) in (None, "--features")]
    if not fields:
        raise InputError("no column is left to predict. Take one out of --ignore.")
    field = fields[-1]
    objection = "is in --features" if field in claimed else _objection(table, field)
    if objection:
        fit = [other for other in fields if other not in claimed and not _objection(table, other)]
        raise InputError(
            f"the last column is the default output, but {field} {objection}. "
            f"Name the output with --predict, from: {table.names(fit)}."
        )
    return field


def _objection(table: Table, field: Field) -> str | None:
    if field.kind == "empty":
        return "has no values"
    if roles.is_timestamp(field):
        return "is a timestamp"
    if field.kind == "number":
        if roles.is_row_number(field, table.has_header) or roles.counts_rows(field):
            return "looks like a row number"
        if roles.varies(field) or np.isnan(field.numbers).all():  # the latter is reported by line
            return None
    cells = [cell for cell in field.cells.texts[table.intact].tolist() if cell]
    count, n_rows = len(set(cells)), int(table.intact.sum())
    if field.kind == "text" and 2 * len(cells) < n_rows:
        return f"is mostly empty, with text in {len(cells):,} of {n_rows:,} rows"
    if field.kind == "text" and count > 2 and 2 * count > len(cells):
        return "looks like an identifier"
    return "is constant" if count == 1 else None


def choose_inputs(
    table: Table,
    spare: list[Field],
    outputs: list[Field],
    is_series: bool,
    reads_constants: bool = False,
) -> list[Field]:
    """Every column of numbers that does more than count or time the rows, and words that help."""
    if table.is_grid and spare:
        return spare
    for field in spare:
        if field.kind == "quantity":
            raise InputError(
                f"{field} holds numbers with text, such as {shown(field.cells.sample[0])}. "
                "Keep only the numbers, or leave the column out with --ignore."
            )
    numeric = [field for field in spare if field.kind in ("number", "switch")]
    clocks = [field for field in numeric if roles.is_timestamp(field)]
    counters = [field for field in numeric if roles.is_row_number(field, table.has_header)]
    runs = [field for field in numeric if roles.is_run_number(field)]
    nameless = [field for field in numeric[:1] if not field.named and roles.counts_rows(field)]
    inputs = [field for field in numeric if field not in (*clocks, *counters, *nameless, *runs)]
    if not is_series and not any(map(roles.varies, inputs)):
        # Nothing else could explain the output, so this is a curve over time or over a sweep.
        inputs = [f for f in numeric if f in inputs or f in (clocks or counters or nameless)]
    elif nameless and not table.has_header and outputs and not is_series:
        roles.check_unnamed_counter(nameless[0], inputs, _as_numbers(outputs))

    texts = [] if is_series else [field for field in spare if field.kind == "text"]
    words = [field for field in texts if helps_as_categories(table, field, inputs, outputs)]
    inputs = [field for field in spare if field in (*inputs, *words)]

    unused = [field for field in spare if field not in inputs]
    for reason, fields in {
        "timestamp": [f for f in unused if f in clocks or f.kind == "time"],
        "row number": [f for f in unused if f in numeric and f not in (*clocks, *runs)],
        "run number": runs,
        "text": [f for f in unused if f.kind == "text"],
        "empty": [f for f in unused if f.kind == "empty"],
    }.items():
        table.note_unused(fields, reason)
    if not inputs and not is_series:
        raise InputError(
            f"no column of numbers is left as an input; the columns are {table.names()}. "
            "If they were split wrongly, give --separator."
        )
    for field in inputs:
        if field in words:
            continue
        if field.kind == "switch":
            table.notes.append(f"Read {field} as 1 for true, on or yes, and else 0.")
        elif not roles.varies(field):
            fate = (
                "is an anomaly if it moves"
                if reads_constants
                else "keeps its slot, but has no effect"
            )
            table.notes.append(f"The constant {field} {fate}.")
        elif len(inputs) > 1 and roles.only_rises(field):
            table.notes.append(
                f"Kept {field}, which rises from row to row; if it only counts or times the "
                "rows, leave it out with --ignore."
            )
    return inputs


def _as_numbers(outputs: list[Field]) -> Floats:
    return np.column_stack(
        [
            field.numbers
            if field.kind == "number"
            else np.unique(field.cells.texts, return_inverse=True)[1].astype(np.float64)
            for field in outputs
        ]
    )
