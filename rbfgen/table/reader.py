"""From a file to a Table: first the block of data, then its header, then all the rows."""

import re
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from rbfgen.errors import InputError
from rbfgen.table import ending, limits
from rbfgen.table.block import Block, find_runs
from rbfgen.table.delimited import read_delimited
from rbfgen.table.field import make_fields
from rbfgen.table.grid import read_grid
from rbfgen.table.header import Header, find_header, is_flawed_row
from rbfgen.table.options import Ambiguity, Option, ReadOptions
from rbfgen.table.rows import Rows, second_table
from rbfgen.table.source import SAMPLE_LINES, Source, SplitLine, sample_length, trimmed
from rbfgen.table.spelling import NUMBER, TEXT, UNCOMPUTED, UNCOMPUTED_ADVICE, is_alarm, shown
from rbfgen.table.table import Table, listed
from rbfgen.table.workbook import read_workbook

_OTHER_FORMATS = {  # by how a file starts
    rb"\xd0\xcf\x11\xe0": "an xls file, or has a password",
    rb"MATLAB \d": "a MATLAB file",
    rb"(?i)(%.*\n|\s)*@relation": "a Weka ARFF file",
    rb'(\xef\xbb\xbf)?[\s\[]*\{\s*"|\s*\[\s*\[': "JSON or JSON Lines",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)": "XML or HTML",
    rb"PAR1\x15": "a Parquet file",
    rb"\x89HDF": "an HDF5 file",
    rb"\x93NUMPY": "a NumPy file",
    rb"TDSm": "a TDMS file",
    rb"\x1f\x8b": "compressed with gzip",
}


def read_table(path: Path, reading: ReadOptions) -> Table:
    raw = _read_bytes(path)
    try:
        return _parse(path, raw, reading)
    except Ambiguity as error:
        raise InputError(error.advising(_working_options(path, raw, reading, error))) from None


def _working_options(
    path: Path, raw: bytes, reading: ReadOptions, error: Ambiguity
) -> list[Option]:
    """Which of an error's options give a table, at once or with the advice that then follows."""
    working = []
    for option in error.options:
        changed = replace(reading, **option)
        try:
            if changed != reading and _parse(path, raw, changed):
                working.append(option)
        except Ambiguity as following:
            if "encoding" in option and any("encoding" not in each for each in following.options):
                working.append(option)
        except InputError:
            continue
    return working


def _read_bytes(path: Path) -> bytes:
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
    for start, name in _OTHER_FORMATS.items():
        if re.match(start, raw[:50_000]):
            raise InputError(f"it is {name}. Save the table as CSV or plain xlsx.")
    return raw


def _parse(path: Path, raw: bytes, reading: ReadOptions) -> Table:
    source = (read_workbook if raw.startswith(b"PK\x03\x04") else read_delimited)(raw, reading)
    skip = reading.header_line or 0
    head = list(islice((line for line in source.lines if trimmed(line[1])), SAMPLE_LINES + skip))
    if not head:
        raise InputError("it is empty. Save the table again.")
    limits.check_size(1, max(len(cells) for _, cells in head))
    if skip and skip not in dict(head):
        raise InputError(f"line {skip} is empty. Correct --header-line.")
    block, header, start = _locate(head, source, reading.header_line)
    limits.check_size(source.n_lines - head[start][0], block.n_cells)
    titles = [line for line in head[:start] if line[0] != header.line]
    rows = Rows(block, header, titles, reading.missing)
    rows.gather(chain(head[start:], source.lines))
    table = _assemble(path, source, rows, header, reading)
    if reading.grid is False or (header.has_units and not reading.grid):
        return table
    if points := read_grid(table, source.separator):
        return points
    if reading.grid:
        raise InputError("it is no grid: it needs a line of numbers along its top.")
    if reading.header_line or not header.may_be_data:
        return table
    may_be_a_row = not block.has_words(header.cells) or any(map(is_alarm, header.cells))
    raise Ambiguity(
        f"line {header.line} ({shown(', '.join(header.cells))}) may be a header or data.",
        [{"grid": True}, {"header_line": header.line}, *[{"header_line": 0}] * may_be_a_row],
    )


def _locate(
    head: list[SplitLine], source: Source, header_line: int | None
) -> tuple[Block, Header, int]:
    """The block of data, its header, and the index in `head` of its first row."""
    skip = sum(number <= (header_line or 0) for number, _ in head)
    sample = head[skip:][: sample_length(len("".join(head[-1][1])))]
    if not (runs := find_runs(sample)):
        if any(UNCOMPUTED in cells for _, cells in sample):
            raise InputError(f"it has no numbers, only {UNCOMPUTED_ADVICE}.")
        raise Ambiguity("it has no rows of numbers.", [{"encoding": "utf-16-le"}])
    block = runs[0]
    first = next((line for line in sample if block.fits(line[1])), (block.start, block.rows[0]))
    above = head[: head.index(first)]
    for run in runs[1:]:
        is_table = len(run.rows) > 2 and len(run.numeric) > 1 and run.shape[0] != TEXT
        if is_table and run.numeric != block.numeric and run.end + block.line_step < first[0]:
            heading = [number for number, _ in above if number > run.end]
            raise second_table(min(heading, default=first[0]), max(heading, default=None))
    header = find_header(above, first, block, source, header_line)
    below = [index for index, (number, _) in enumerate(head) if header.line < number <= first[0]]
    flawed = (n for n in below if is_flawed_row(head[n][1], block, bool(header.line)))
    return block, header, next(flawed, len(above) + (header.line == first[0]))


def _assemble(
    path: Path, source: Source, rows: Rows, header: Header, reading: ReadOptions
) -> Table:
    if not rows.lines:
        raise InputError("it has no rows of numbers.")
    ending.drop_summaries(rows)
    lines, notes = rows.lines, list(source.notes)
    if rows.skipped_lines:
        numbers = listed(sorted(rows.skipped_lines))
        notes.append(f"Skipped as titles, units, remarks or totals, by line: {numbers}.")
    ends_mid_row = source.ends_mid_line and lines[-1] > max([lines[0], *rows.skipped_lines])
    cut_off = ends_mid_row and ending.is_cut_off(rows, notes)
    names, columns = rows.named_columns()
    if not header.line and not any(names):
        notes.append("The table has no header, so its columns are named by number, from 1.")
    fields = make_fields(names, columns, reading.decimal, source.separator, notes)
    if not fields:
        raise InputError("it has no rows of numbers.")
    for field in fields:
        if field.kind == "number" and (unit := field.form.partition(NUMBER)[2]):
            notes.append(f"Took {shown(unit)} for the unit of {field}.")
    if ending.ends_in_sums(fields):
        rows.damaged[len(lines) - 1] = "is the sum of the rows above, like a row of totals"
    return Table(
        fields,
        has_header=bool(header.line) or any(names),
        paths=[path],
        files=np.zeros(len(lines), np.int64),
        lines=np.array(lines),
        damaged=rows.damaged,
        cut_off=(np.arange(len(lines)) == len(lines) - 1) & cut_off,
        restarts=np.isin(np.arange(len(lines)), rows.restarts),
        reading=reading,
        notes=notes,
    )
