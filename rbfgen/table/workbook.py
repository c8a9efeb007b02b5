"""Excel workbooks."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any

from rbfgen.errors import InputError
from rbfgen.table import limits
from rbfgen.table.options import ReadOptions
from rbfgen.table.source import SAMPLE_LINES, Source, SplitLine, trimmed
from rbfgen.table.spelling import UNCOMPUTED, fold, is_ambiguous, is_number, shown


def read_workbook(raw: bytes, reading: ReadOptions) -> Source:
    import openpyxl  # slow to load, and most tables are text

    with _damage_reported():
        unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(raw)).infolist())
        if unpacked > limits.MAX_UNPACKED_WORKBOOK_BYTES:
            raise InputError(
                f"it unpacks to more than the limit of {limits.MAX_UNPACKED_WORKBOOK_BYTES >> 20} "
                "MB for a workbook. Save the table as CSV."
            )
        values, formulas = (
            openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=data_only)
            for data_only in (True, False)
        )
        sheet = _choose_sheet(sheets := values.worksheets, reading.sheet)
        lines = _lines(sheet)
        head = list(islice(lines, SAMPLE_LINES + (reading.header_line or 0)))
        for (_, cells), (_, written) in zip(head, _lines(formulas[sheet.title]), strict=False):
            cells += [""] * (len(written) - len(cells))
            for column, text in enumerate(written):
                if text.startswith("=") and not cells[column]:
                    cells[column] = UNCOMPUTED
    width = max((len(trimmed(cells)) for _, cells in head), default=0)
    padded = (
        (number, (cells := trimmed(row)) + [""] * (width - len(cells)))
        for number, row in chain(head, lines)
    )
    notes = [f"Read the sheet {shown(sheet.title)}."] if len(sheets) > 1 else []
    return Source(padded, separator=None, notes=notes)


@contextmanager
def _damage_reported() -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which hold no values
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise
        raise InputError(
            f"it is not a readable xlsx workbook ({error}). Save it again, as xlsx or CSV."
        ) from None


def _choose_sheet(sheets: list[Any], wanted: str | None) -> Any:
    titles = ", ".join(shown(sheet.title) for sheet in sheets)
    if wanted is not None:
        named = [sheet for sheet in sheets if fold(sheet.title) == fold(wanted)]
        numbered = [sheet for number, sheet in enumerate(sheets, 1) if str(number) == wanted]
        if not named + numbered:
            raise InputError(f"it has no sheet {shown(wanted)}. Give --sheet one of: {titles}.")
        return (named + numbered)[0]
    tables = [sheet for sheet in sheets if _holds_table(sheet)] if len(sheets) > 1 else sheets
    if len(tables) > 1:
        titles = ", ".join(shown(sheet.title) for sheet in tables)
        raise InputError(f"several sheets hold a table. Give --sheet one of: {titles}.")
    return (tables or sheets)[0]


def _holds_table(sheet: Any) -> bool:
    sample = islice(_lines(sheet), SAMPLE_LINES)
    return sum(len(trimmed(cells)) > 1 and any(map(is_number, cells)) for _, cells in sample) > 1


def _lines(sheet: Any) -> Iterator[SplitLine]:
    sheet.reset_dimensions()  # the declared size is often wrong, in either direction
    rows = enumerate(sheet.iter_rows(), 1)
    n_cells = 0
    while True:
        with _damage_reported():
            batch = list(islice(rows, 256))
        if not batch:
            return
        for number, cells in batch:
            n_cells += len(cells)
            limits.check_size(number, 1, n_cells)  # cells that hold only a style take time too
            if cells:
                yield number, list(map(_text, cells))


def _text(cell: Any) -> str:
    if cell.value is None:
        return " " if cell.data_type == "str" else ""  # a formula that gives "" has a stored value
    text = str(cell.value)
    # A stored 1.234 is no thousand, whatever the cells that hold text suggest.
    return f"{text}0" if type(cell.value) is float and is_ambiguous(text) else text
