"""A grid, with one input down its side and one along its top, read as its points."""

import re
from dataclasses import replace
from statistics import mode

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.errors import InputError
from rbfgen.table import limits, roles
from rbfgen.table.cells import Cells, pack
from rbfgen.table.field import Field, make_fields
from rbfgen.table.rows import second_table
from rbfgen.table.spelling import NUMBER, form_of, holds_number
from rbfgen.table.table import GRID_ADVICE, Table

UNNAMED_AXES = ("row", "column")
_MAX_GUESSED_POINTS = 100_000  # more are a log of spectra, say, and no map
# Between the two names in a corner. The slash of a unit, as in kg/h or (m/min), is none.
_DIVIDER = re.compile(r"\s*(?:\\+|/(?!(?:s|sec|min|hr?)\b)(?![^(\[]*[)\]]))\s*")


def read_grid(table: Table, separator: str | None) -> Table | None:
    """None if it is not plainly a grid, and neither its corner nor --grid says that it is one."""
    # A caption beside the grid is a nameless column with one cell.
    side, *columns = [f for f in table.fields if f.named or len(f.cells.sample) > 1] or table.fields
    is_declared = table.reading.grid or "\\" in side.name
    form = mode([*(form_of(field.name) for field in columns if holds_number(field.name)), NUMBER])
    strays = [field for field in columns if not field.named or form_of(field.name) != form]
    if is_declared and 0 < 2 * len(strays) < len(columns):
        raise InputError(f"the grid's top needs a number over {strays[0]}. Correct it.")
    n_rows, width = len(table.lines), len(columns)
    if width < 2 or strays or (n_rows * width > _MAX_GUESSED_POINTS and not is_declared):
        return None
    lines, breakpoints = table.lines[table.intact], side.numbers[table.intact]
    if turn := _first_turn(breakpoints):
        if (
            turn > 2
            and lines[turn] - lines[turn - 1] > np.diff(lines[:turn]).max()
            and (breakpoints[0] in breakpoints[turn : turn + 2])
        ):
            raise second_table(lines[turn], None)
        if is_declared:
            raise InputError(f"line {lines[turn]} breaks the order of the grid's side. Sort it.")
        return None

    limits.check_size(n_rows * width, 3)
    values = np.column_stack([field.cells.texts for field in columns]).ravel()
    top = [field.name for field in columns]
    cells = [np.repeat(side.cells.texts, width).tolist(), top * n_rows, values.tolist()]
    corner = [*_DIVIDER.split(side.name if side.named else "", maxsplit=1), ""]
    names = [corner[0] or UNNAMED_AXES[0], corner[1] or UNNAMED_AXES[1], "value"]
    notes = [*table.notes]
    packed = [Cells([pack(column)]) for column in cells]
    fields = make_fields(names, packed, table.reading.decimal, separator, notes)
    is_hole = (values == "") & (values != "").any()  # with no values at all, it asks for them
    points = replace(
        table,
        fields=fields,
        is_grid=True,
        files=np.repeat(table.files, width),
        lines=np.repeat(table.lines, width),
        damaged={r * width + n: why for r, why in table.damaged.items() for n in range(width)},
        cut_off=np.repeat(table.cut_off, width) | is_hole,
        restarts=np.zeros(n_rows * width, bool),
        notes=notes,
    )
    points.missing_numbers(fields[1])  # asks for --decimal if the top needs it
    surface = fields[2].numbers.reshape(n_rows, width)[table.intact]
    if not (is_declared or _is_plainly_grid(side, fields[1].numbers[:width], surface)):
        return None
    notes.append(
        f"Read a grid as {np.sum(~is_hole):,} points: {names[0]!r} is down its side, and "
        f"{names[1]!r} along its top.{GRID_ADVICE}"
    )
    return points


def _first_turn(axis: Floats) -> int:
    """The first place where values stop rising, or stop falling. 0 if there is none."""
    steps = np.diff(axis)
    turns = np.flatnonzero(~(steps * steps[:1] > 0))
    return int(turns[0]) + 1 if turns.size else 0


def _is_plainly_grid(side: Field, top: Floats, surface: Floats) -> bool:
    """Whether both axes are breakpoints that someone chose, over a smooth surface."""
    for axis in (roles.known_values(side), top):
        gaps = np.abs(np.diff(axis))
        # Sorted measurements soon have a gap of ten times its neighbour. Breakpoints seldom do.
        if len(axis) < 3 or _first_turn(axis) or np.abs(np.diff(np.log10(gaps))).max() > 1.01:
            return False
    names_rows = side.named and (roles.is_timestamp(side) or roles.is_row_number(side, True))
    numbers_channels = np.mean(np.diff(top) == 1) >= 0.5
    steps = np.abs(np.diff(surface, axis=0))
    top_is_a_row = (np.abs(top - surface[:1]) <= 1.5 * steps.max(axis=0, initial=0)).all()
    # The mean squared step is twice the variance in unrelated rows, and far less on a surface.
    is_rough = len(surface) > 7 and np.square(steps).mean() > 1.3 * surface.var(axis=0).mean()
    is_data = top_is_a_row and not side.named
    return not (names_rows or roles.counts_rows(side) or numbers_channels or is_data or is_rough)
