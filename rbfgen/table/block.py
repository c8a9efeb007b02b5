"""The block of data among a file's first lines: the longest run of rows of one shape."""

from collections import Counter, defaultdict
from itertools import pairwise
from statistics import mode

from rbfgen.table.source import SplitLine, trimmed
from rbfgen.table.spelling import MISSING, NUMBER, TEXT, form_of, holds_number


def find_runs(sample: list[SplitLine]) -> list["Block"]:
    """Rows of equal length with no line of mere words between them. The longest run is first."""
    runs: dict[tuple[int, int], list[SplitLine]] = defaultdict(list)
    n_breaks = 0
    for number, cells in sample:
        if any(map(holds_number, cells)):
            runs[n_breaks, len(cells)].append((number, cells))
        else:
            n_breaks += 1
    # Of equal runs the last wins, since whatever else a file holds tends to stand above its data.
    blocks = [
        Block(lines, max(length for other, length in runs if other >= place))
        for (place, _), lines in reversed(runs.items())
    ]
    # A list of settings counts a quarter, as it may well be longer than a small table under it.
    return sorted(blocks, key=lambda run: -len(run.rows) / (4 if run.may_be_settings else 1))


class Block:
    """A run of rows, and the shape that they share."""

    def __init__(self, lines: list[SplitLine], max_cells: int) -> None:
        self.max_cells = max_cells  # of any row from here on, as some may end in a remark
        self.start, self.end = lines[0][0], lines[-1][0]
        # 2 if a blank line follows each row, as after a CSV writer on Windows.
        self.line_step = min((b[0] - a[0] for a, b in pairwise(lines)), default=1)
        self.rows = [cells for _, cells in lines]
        self.n_cells = len(self.rows[0])
        self.n_filled = mode(len(trimmed(cells)) for cells in reversed(self.rows))
        # The usual form of each column's cells. The first row may yet prove to be the header.
        forms = [list(map(form_of, cells)) for cells in zip(*self.rows[::-1], strict=True)]
        self.shape = [_usual(column[:-1] or column) for column in forms]
        # Settings, such as "Gain,2", have a different name on each line.
        names = {cells[0] for cells in self.rows}
        is_list = _usual(forms[0]) == TEXT and self.n_filled <= 2 and len(names) == len(self.rows)
        self.may_be_settings = is_list and self.shape.count(NUMBER) < 2
        if NUMBER not in "".join(self.shape):
            self.shape = [column[0] for column in forms]
        self.numeric = [column for column, form in enumerate(self.shape) if NUMBER in form]
        self._required = [column for column in self.numeric if mode(forms[column]) != MISSING]

    def values(self, cells: list[str]) -> list[str]:
        """A line's cells in the columns of numbers."""
        return [cells[column] if column < len(cells) else "" for column in self.numeric]

    def count_numbers(self, cells: list[str]) -> int:
        pairs = zip(self.numeric, self.values(cells), strict=True)
        return sum(form_of(cell) == self.shape[column] for column, cell in pairs)

    def has_words(self, cells: list[str]) -> bool:
        """Whether a line has something else where the block has numbers."""
        filled = sum(form_of(cell) != MISSING for cell in self.values(cells))
        return filled > self.count_numbers(cells)

    def fits(self, cells: list[str]) -> bool:
        """Whether a line is a complete row of this block."""
        is_setting = cells[0].rstrip().endswith(":") or (self.shape[0] == MISSING != cells[0])
        return (
            len(trimmed(cells)) >= self.n_filled
            and all(
                column < len(cells) and holds_number(cells[column]) for column in self._required
            )
            and not self.has_words(cells)
            and not any(map(holds_number, cells[self.n_cells :]))
            and (not is_setting or cells in self.rows)
        )

    def labels(self, cells: list[str]) -> list[tuple[str, list[str]]]:
        """A line's cell in each column of text, with the cells that the other rows have there."""
        return [
            (cell.strip(), [row[column].strip() for row in self.rows if row is not cells])
            for column, cell in enumerate(cells[: self.n_cells])
            if self.shape[column] == TEXT
        ]


def _usual(forms: list[str]) -> str:
    """A label or unit must be nearly constant, or the cells are codes such as 1a and 2b."""
    counts = Counter(filter(None, forms))
    form, count = max(counts.items(), key=lambda item: item[1], default=(MISSING, 1))
    return form if count >= (0.5 if form == NUMBER else 0.8) * counts.total() else TEXT
