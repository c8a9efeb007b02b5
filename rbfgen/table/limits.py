"""The largest tables that rbfgen reads."""

from rbfgen.errors import InputError

MAX_FILES = 20_000
MAX_FILE_BYTES = 256 << 20
MAX_UNPACKED_WORKBOOK_BYTES = 128 << 20
MAX_LINE_LENGTH = 1 << 17
MAX_ROWS = 5_000_000
MAX_COLUMNS = 4096
MAX_CELLS = 25_000_000


def check_size(rows: int, columns: int, cells: int = 0) -> None:
    for what, count, limit in (
        ("columns", columns, MAX_COLUMNS),
        ("rows", rows, MAX_ROWS),
        ("cells", cells or rows * columns, MAX_CELLS),
    ):
        if count > limit:
            raise InputError(
                f"it has {count:,} {what}, past the limit of {limit:,}. Use a part of the table."
            )
