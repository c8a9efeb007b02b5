"""What the reader of each file format hands on."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

SplitLine: TypeAlias = tuple[int, list[str]]  # its number, counted from 1, and its cells

SAMPLE_LINES = 200  # the separator and the header are chosen from this many


@dataclass(frozen=True)
class Source:
    lines: Iterator[SplitLine]
    separator: str | None  # None in a workbook
    n_lines: int = 0  # if known beforehand
    ends_mid_line: bool = False
    quotes_first_cell: bool = False  # of each row, as R does with row names
    notes: list[str] = field(default_factory=list)


def sample_length(longest_line: int) -> int:
    """How many lines to look at. Where lines are long, a dozen or 50,000 characters tell enough."""
    return min(SAMPLE_LINES, max(12, 50_000 // max(1, longest_line)))


def trimmed(cells: list[str]) -> list[str]:
    """Without padding, and without the empty cells at the end."""
    cells = [cell.strip("\0\x1a \t\r\n") for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells
