"""The end of a table: totals under the data, and a log that stops in mid-line."""

import re

import numpy as np

from rbfgen.table.field import Field
from rbfgen.table.rows import Rows
from rbfgen.table.spelling import is_number, readings, shown

_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|summe|average|avg|mean|median)\b.{0,12}", re.I)
_ROWS_FOR_A_PATTERN = 10


def drop_summaries(rows: Rows) -> None:
    """Take off each last row that is headed by a word like "Total", unlike the rows above."""
    while len(rows.tail) > rows.width:
        columns = (_last_cells(rows, column) for column in range(rows.width))
        *others, last = next((cells for cells in columns if cells[-1]), [""])
        if last in others or not _SUMMARY.fullmatch(last):
            return
        del rows.tail[-rows.width :]
        rows.skipped_lines.append(rows.lines.pop())
        rows.damaged.pop(len(rows.lines), None)


def ends_in_sums(fields: list[Field]) -> bool:
    """Whether the last row only adds up the rows above, with no word to say so."""
    proofs = 0
    for field in (field for field in fields if field.kind == "number"):
        others, last = field.numbers[:-1], field.numbers[-1]
        if np.isnan(last):
            continue
        if not np.isclose(np.nansum(others), last, rtol=1e-4, atol=0):
            return False
        proofs += bool(len(others) > 2 and not (np.abs(others) >= abs(last)).any())
    return proofs > 1


def is_cut_off(rows: Rows, notes: list[str]) -> bool:
    """Judge a last row that has no line end. If it is in doubt, it is marked as damaged."""
    row, line = len(rows.lines) - 1, rows.lines[-1]
    *others, last = _last_cells(rows, rows.width - 1)
    is_cut, is_doubtful = rows.last_short_row == row, False
    if not is_cut and (len(last) >= max(map(len, others)) or last in others):
        return False
    if not all(map(is_number, others)):
        is_doubtful = any(other.startswith(last) for other in others)
    elif not is_number(last):
        is_cut |= not last.strip("+-.,eE0123456789")
    elif len(others) >= _ROWS_FOR_A_PATTERN:
        *fractions, fraction = (len(re.sub(r"^[^.,]*", "", cell)) for cell in (*others, last))
        *sizes, size = (min(map(abs, readings(cell).values())) for cell in (*others, last))
        is_cut |= fraction < min(fractions) == max(fractions)
        # Digits lost before the decimal mark leave a value far below its neighbours.
        is_doubtful = not fraction and 5 * size < min(sizes)
    if is_cut:
        rows.damaged.pop(row, None)
        notes.append(f"Dropped line {line}, where the file is cut off.")
    elif is_doubtful:
        rows.damaged[row] = f"has no line end, and {shown(last)} looks cut off"
    elif is_number(last):
        notes.append(f"Line {line} has no line end; it was taken to be complete.")
    return is_cut


def _last_cells(rows: Rows, column: int) -> list[str]:
    return [cell.strip() for cell in rows.tail[column :: rows.width]]
