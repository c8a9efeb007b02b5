"""Several files, or folders of them, as one table."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np

from rbfgen.errors import InputError
from rbfgen.table import limits
from rbfgen.table.cells import Cells
from rbfgen.table.field import Field
from rbfgen.table.options import ReadOptions
from rbfgen.table.reader import read_table
from rbfgen.table.spelling import shown
from rbfgen.table.table import Table

Paths: TypeAlias = str | PathLike[str] | Sequence[str | PathLike[str]]

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".data", ".log", ".xlsx")
_MAX_FILES_WITH_NOTES = 3


@contextmanager
def open_table(paths: Paths, reading: ReadOptions) -> Iterator[Table]:
    """Errors in reading the table, and in the block that uses it, name the file or folder."""
    given = [Path(paths)] if isinstance(paths, str | PathLike) else list(map(Path, paths))
    tables: list[Table] = []
    n_rows = n_cells = 0
    with np.errstate(over="ignore", invalid="ignore"):  # in comparing values near 1e308
        for file in table_files(given):
            with _naming(str(file)):
                tables.append(table := read_table(file, reading))
                n_rows += len(table.lines)
                n_cells += len(table.lines) * len(table.fields)
                limits.check_size(n_rows, 1, n_cells)
        with _naming(str(given[0]) + f" and {len(given) - 1} more" * (len(given) > 1)):
            yield tables[0] if len(tables) == 1 else _joined(tables)


def table_files(paths: Sequence[Path]) -> list[Path]:
    """The files in the order given, and a folder's by name, with run2 before run10."""
    files = [file for path in paths for file in (_files_in(path) if path.is_dir() else [path])]
    if len(files) > limits.MAX_FILES:
        raise InputError(f"{len(files):,} files are past the limit of {limits.MAX_FILES:,}.")
    seen: dict[Path, Path] = {}
    for file in files:
        if seen.setdefault(file.resolve(), file) is not file:
            raise InputError(f"{file} is given twice. Give each file once.")
    return files


def _files_in(folder: Path) -> list[Path]:
    def is_table(file: Path) -> bool:
        # Office keeps a lock file, ~$book.xlsx, beside an open workbook.
        hidden = any(part.startswith((".", "~$")) for part in file.relative_to(folder).parts)
        return file.suffix.lower() in _TABLE_SUFFIXES and not hidden and file.is_file()

    def natural(file: Path) -> tuple[str, str]:
        return re.sub(r"\d+", lambda run: run[0].zfill(20), file.as_posix().lower()), str(file)

    files = sorted(filter(is_table, folder.rglob("*")), key=natural)
    if not files:
        raise InputError(f"{folder} holds no file that ends in {', '.join(_TABLE_SUFFIXES)}.")
    return files


@contextmanager
def _naming(source: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except MemoryError:
        raise InputError(f"{source}: it does not fit in memory. Use a part of the table.") from None


def _joined(tables: list[Table]) -> Table:
    """Columns are matched by name, so each file may have them in an order of its own."""
    first = tables[0]
    for table in tables[1:]:
        for one, other in ((first, table), (table, first)):
            for field in one.fields:
                if field.kind != "empty" and not other.named(field.name):
                    raise InputError(
                        f"{other.paths[0]} lacks the column {shown(field.name)}, which "
                        f"{one.paths[0]} has. Give every file the same columns."
                    )
    fields = []
    for field in first.fields:
        parts = tuple(part for table in tables if (part := table.named(field.name)))
        if len(parts) == len(tables):
            cells = Cells([batch for part in parts for batch in part.cells.batches])
            fields.append(Field(field.name, field.position, field.named, cells, None, parts))

    sizes = [len(table.lines) for table in tables]
    starts = np.cumsum([0, *sizes[:-1]]).tolist()
    restarts = np.concatenate([table.restarts for table in tables])
    restarts[starts[1:]] = True
    noted = [table for table in tables if table.notes]
    notes = [f"{t.paths[0]}: {note}" for t in noted[:_MAX_FILES_WITH_NOTES] for note in t.notes]
    if len(noted) > _MAX_FILES_WITH_NOTES:
        notes.append(f"{len(noted) - _MAX_FILES_WITH_NOTES:,} more files have such notes.")
    return Table(
        fields,
        has_header=first.has_header,
        paths=[table.paths[0] for table in tables],
        files=np.repeat(np.arange(len(tables)), sizes),
        lines=np.concatenate([table.lines for table in tables]),
        damaged={
            start + row: cause
            for start, table in zip(starts, tables, strict=True)
            for row, cause in table.damaged.items()
        },
        cut_off=np.concatenate([table.cut_off for table in tables]),
        restarts=restarts,
        reading=first.reading,
        is_grid=all(table.is_grid for table in tables),
        notes=[f"Read {len(tables):,} files.", *notes],
    )
