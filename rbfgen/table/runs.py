"""Where one recording ends and the next begins."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np

from rbfgen.arrays import Bools, Floats, Ints
from rbfgen.errors import InputError
from rbfgen.table import roles
from rbfgen.table.field import Field
from rbfgen.table.spelling import tidy
from rbfgen.table.table import Table

_GAP_IN_STEPS = 3
_TIME_OF_DAY = re.compile(r"\[?(\d+:)+\d\d([.,]\d+)?\]?")


def number_runs(table: Table, used: Collection[Field]) -> Ints:
    """Each row's run. One starts with each file, each repeated header, each new run number, and
    wherever the clock or the row number starts again. `used` are the model's own columns."""
    starts = table.restarts.copy()
    for field in (field for field in table.fields if field not in used):
        if roles.is_run_number(field):
            starts[1:] |= np.abs(np.diff(field.numbers)) > 0
        elif roles.is_timestamp(field) or roles.is_row_number(field, table.has_header):
            steps = np.diff(_times(field, table.intact))
            if np.sum(steps > 0) > np.sum(steps < 0):  # or the newest row comes first
                starts[1:] |= steps < 0
    return np.cumsum(starts)


def number_groups(table: Table, field: Field) -> Ints:
    """Each row's group: the rows that share a value of this column, or -1 where it has none."""
    if field.kind == "number":
        missing, values = table.missing_numbers(field), field.numbers
    else:
        values = np.array([tidy(cell).casefold() for cell in field.cells.texts.tolist()])
        missing = values == ""
    return np.where(missing, -1, np.unique(values, return_inverse=True)[1])


def breaks_in_time(table: Table, used: Collection[Field]) -> Bools:
    """The rows that do not follow on from the one before: a run starts, or the clock jumps."""
    breaks = np.diff(number_runs(table, used), prepend=0) > 0
    for clock in (f for f in table.fields if f not in used and roles.is_timestamp(f)):
        steps = np.diff(_times(clock, table.intact))
        known = steps[~np.isnan(steps)]
        usual = np.median(known) if known.size else 0
        if usual < 0:
            raise InputError(f"{clock} runs backwards. Sort the rows with the oldest first.")
        if usual > 0:
            jumps = np.r_[False, (steps < 0) | (steps > _GAP_IN_STEPS * usual)]
            if len(rows := np.flatnonzero(jumps & ~table.restarts)):
                lines = table.list_lines(rows)
                table.notes.append(f"The past starts afresh where {clock} jumps, by line: {lines}.")
            return np.asarray(breaks | jumps)
    return np.asarray(breaks)


def _times(clock: Field, intact: Bools) -> Floats:
    """NaN where unknown. Only ISO dates are read: 01/02/2024 could be either of two days."""
    if clock.kind == "number":
        return np.where(intact, clock.numbers, np.nan)
    times = np.full(len(intact), np.nan)
    with suppress(ValueError):
        times[intact] = list(map(_seconds, clock.cells.texts[intact].tolist()))
    return times


def _seconds(cell: str) -> float:
    if _TIME_OF_DAY.fullmatch(cell):
        parts = cell.strip("[]").replace(",", ".").split(":")
        return float(sum(float(part) * 60**power for power, part in enumerate(reversed(parts))))
    stamp = datetime.fromisoformat(cell)
    return stamp.replace(tzinfo=stamp.tzinfo or UTC).timestamp()
