"""From a file to a Table."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from rbfgen.errors import InputError
from rbfgen.table import limits
from rbfgen.table.cells import Cells
from rbfgen.table.delimited import read_delimited
from rbfgen.table.ending import ends_in_summary, ends_in_sums, judge_last_cell
from rbfgen.table.field import Field
from rbfgen.table.header import find_layout
from rbfgen.table.options import DecimalMark, ReadOptions
from rbfgen.table.rows import Rows
from rbfgen.table.source import SAMPLE_LINES, Block, Record, Source, filled_width
from rbfgen.table.spelling import is_ambiguous, proven_marks, readings, shown, tidy
from rbfgen.table.table import Table, listed
from rbfgen.table.workbook import read_workbook

_ZIP = b"PK\x03\x04"
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


def read_table(path: Path, reading: ReadOptions) -> Table:
    return _assemble(path, _open_source(path, reading), reading)


def _open_source(path: Path, reading: ReadOptions) -> Source:
    try:
        size = path.stat().st_size  # 0 for a pipe
        with path.open("rb") as stream:
            too_large = size > limits.MAX_FILE_BYTES
            raw = b"" if too_large else stream.read(size or limits.MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}.") from None
    if max(size, len(raw)) > limits.MAX_FILE_BYTES:
        raise InputError(
            f"it is past the limit of {limits.MAX_FILE_BYTES >> 20} MB. Use a part of the table."
        )
    if raw.startswith(_OLD_EXCEL):
        raise InputError("it is an xls file, or has a password. Save it as plain xlsx or CSV.")
    return (read_workbook if raw.startswith(_ZIP) else read_delimited)(raw, reading)


def _assemble(path: Path, source: Source, reading: ReadOptions) -> Table:
    head = _head(source.records, SAMPLE_LINES + (reading.header_line or 0))
    layout = find_layout(head, reading.header_line, ragged=source.separator is None)
    limits.check_size(source.n_lines - layout.first_line, layout.width)
    rows = Rows(layout, reading.missing)
    data = (record for record in head if record[0] >= layout.first_line)
    columns = rows.gather(chain(data, source.records))
    lines, damaged = rows.lines, rows.damaged
    if not lines:
        raise InputError("it has no rows of numbers.")
    skipped = [
        record[0] for record in head if record[0] < layout.first_line and record != layout.header
    ]
    skipped += rows.skipped_lines
    while ends_in_summary(columns):
        columns = [cells.without_last() for cells in columns]
        skipped.append(lines.pop())
        damaged.pop(len(lines), None)

    notes = list(source.notes)
    if skipped:
        numbers = listed(sorted(skipped))
        notes.append(f"Skipped as titles, units, remarks or totals, by line: {numbers}.")
    if not layout.header:
        notes.append("The table has no header, so its columns are named by number, from 1.")
    ends_mid_row = source.ends_mid_line and lines[-1] > max([lines[0], *skipped])
    cut_off = ends_mid_row and _is_cut_off(rows, columns[-1], notes)
    fields = _fields(columns, layout.names, source.separator, reading, notes)
    if ends_in_sums(fields):
        damaged[len(lines) - 1] = "is the sum of the rows above, like a row of totals"
    return Table(
        fields,
        has_header=layout.header is not None,
        paths=[path],
        files=np.zeros(len(lines), np.int64),
        lines=np.array(lines),
        damaged=damaged,
        cut_off=(np.arange(len(lines)) == len(lines) - 1) & cut_off,
        restarts=np.isin(np.arange(len(lines)), rows.restarts),
        reading=reading,
        notes=notes,
    )


def _head(records: Iterator[Record | Block], count: int) -> list[Record]:
    """Take about `count` records that hold something."""
    head: list[Record] = []
    for record in records:
        for line, cells in record.records() if isinstance(record, Block) else [record]:
            if filled_width(cells):
                limits.check_size(1, len(cells))
                head.append((line, cells))
        if len(head) >= count:
            break
    if not head:
        raise InputError("it is empty. Save the table again.")
    return head


def _is_cut_off(rows: Rows, last_column: Cells, notes: list[str]) -> bool:
    """Judge a last row that has no line end. If it is in doubt, it is marked as damaged."""
    row, line = len(rows.lines) - 1, rows.lines[-1]
    ending = "cut" if row in rows.short else judge_last_cell(last_column)
    if ending == "cut":
        rows.damaged.pop(row, None)
        notes.append(f"Dropped line {line}, where the file is cut off.")
    elif ending == "doubtful":
        rows.damaged[row] = f"has no line end, and {shown(last_column.last(1)[0])} looks cut off"
    elif ending == "possible":
        notes.append(f"Line {line} has no line end; it was taken to be complete.")
    return ending == "cut"


def _fields(
    columns: list[Cells],
    header: list[str],
    separator: str | None,
    reading: ReadOptions,
    notes: list[str],
) -> list[Field]:
    names = [" ".join(tidy(name).split()) for name in header]
    if len(names[0]) > 1:
        names[0] = names[0].removeprefix("#").lstrip()
    samples = [cells.sample for cells in columns]
    marks = [proven_marks(sample) for sample in samples]
    table_marks: set[DecimalMark] = set().union(*marks)
    fields = []
    for index, (name, cells, sample) in enumerate(zip(names, columns, samples, strict=True)):
        if not name and not sample:
            continue
        proven = marks[index] or table_marks
        decimal = reading.decimal or (next(iter(proven)) if len(proven) == 1 else None)
        field = Field(name or str(index + 1), index + 1, bool(name), cells, decimal)
        if not marks[index] and not reading.decimal:
            _check_thousands(field, sample, separator, notes)
        fields.append(field)
    if not fields:
        raise InputError("it has no rows of numbers.")
    return fields


def _check_thousands(
    field: Field, sample: list[str], separator: str | None, notes: list[str]
) -> None:
    """For a column whose own cells do not tell what 1.234 or 1,234 means."""
    example = next(filter(is_ambiguous, sample), None)
    if example is None:
        return
    if field.decimal and (value := readings(example)[field.decimal]) == max(
        readings(example).values(), key=abs
    ):
        notes.append(
            f"Read {example} in {field} as {value:g}, since other columns have a decimal "
            f"{field.decimal}; --decimal changes that."
        )
    elif not field.decimal and separator == ";" and any(cell.isdigit() for cell in sample):
        raise InputError(
            f"{shown(example)} in {field} may have decimals or thousands. "
            "Give --decimal point or --decimal comma."
        )
