"""Rows gathered into columns, with a record of the lines that are not plain data."""

import re
from collections.abc import Iterable
from itertools import zip_longest

from rbfgen.table import limits
from rbfgen.table.block import Block
from rbfgen.table.cells import Cells, pack
from rbfgen.table.header import Header
from rbfgen.table.options import Ambiguity
from rbfgen.table.source import SplitLine, trimmed
from rbfgen.table.spelling import COMMENT_MARKS, MISSING, TEXT, form_of, is_alarm, readings


class Rows:
    def __init__(
        self, block: Block, header: Header, titles: list[SplitLine], missing: Iterable[str]
    ) -> None:
        self.width = max(block.n_cells, len(header.names))
        self.lines: list[int] = []
        self.damaged: dict[int, str] = {}  # by row
        self.restarts: list[int] = []  # the rows that follow a repeated header
        self.skipped_lines = [number for number, _ in titles]
        self.last_short_row = -1  # that has fewer cells than usual
        self.tail: list[str] = []  # the cells of the last rows, which are not yet packed
        self._block, self._header = block, header
        self._titles = [trimmed(cells) for _, cells in titles]
        self._missing = tuple(word.strip() for word in missing)
        self._words: list[
            SplitLine
        ] = []  # lines of words, judged once it is known what follows them
        self._batches: list[list[str]] = [[] for _ in range(self.width)]

    def gather(self, lines: Iterable[SplitLine]) -> None:
        width, key, tail = self.width, self._block.numeric[0], self.tail
        # A row of the right length with a number in this column needs no closer look.
        key_name = re.escape("".join(self._header.names[key : key + 1]))
        is_plain = re.compile(rf"\s*(?!{key_name}\s*$)[-+]?\d").match
        batch_size = width * max(64, 16_384 // width)  # small enough to stay in the CPU's cache
        for number, cells in lines:
            if len(cells) == width and is_plain(cells[key]) and not self._words:
                self.lines.append(number)
                tail += cells
            else:
                self._sort(number, cells)
            if len(tail) > 2 * batch_size:
                self._pack(batch_size)
        if self._words and self._follow_a_blank_line():  # a footnote
            self.skipped_lines += [number for number, _ in self._words]
        else:
            self._keep(self._words)

    def named_columns(self) -> tuple[list[str], list[Cells]]:
        """Where the header gives no name, a label in the cells may, as in adc:512."""
        self._pack(len(self.tail))
        columns = list(map(Cells, self._batches))
        while len(columns) > self._block.n_cells and not columns[-1].sample:
            columns.pop()  # named for remarks that nobody made
        labels = [re.sub(r"[:=]#.*|^[^:=]*$", "", form) for form in self._block.shape]
        pairs = zip_longest(self._header.names, labels, fillvalue="")
        return [name or label for name, label in pairs][: len(columns)], columns

    def _sort(self, number: int, cells: list[str]) -> None:
        if not (filled := trimmed(cells)):
            return
        is_comment = filled[0].startswith(COMMENT_MARKS) and not self._block.count_numbers(cells)
        if filled == self._header.cells:
            self.skipped_lines += [line for line, _ in self._words] + [number]
            self.restarts.append(len(self.lines))
            self._words = []
        elif is_comment or filled in self._titles:
            self.skipped_lines.append(number)
        elif {MISSING, TEXT}.issuperset(map(form_of, filled)) and self._block.has_words(cells):
            self._words.append((number, cells))
        else:
            if self._words:
                self._refuse_second_table(len(cells))
            self._keep([*self._words, (number, cells)])
            self._words = []

    def _follow_a_blank_line(self) -> bool:
        return bool(self.lines) and self._words[0][0] > self.lines[-1] + self._block.line_step

    def _refuse_second_table(self, n_cells_below: int) -> None:
        """Its heading has names, or stands apart. A logger's messages among the rows do neither."""
        number, cells = self._words[-1]
        names = {cell for cell in trimmed(cells) if form_of(cell) == TEXT}
        has_names = len(cells) == n_cells_below and len(names) > 1
        stands_apart = self._follow_a_blank_line() and len(self._words) < 3
        if self.lines and (has_names or stands_apart) and not any(map(is_alarm, names)):
            raise second_table(self._words[0][0], number if has_names else None)

    def _keep(self, lines: list[SplitLine]) -> None:
        for number, cells in lines:
            row, count = len(self.lines), len(trimmed(cells))
            if len(cells) <= self._block.numeric[-1] or count > self.width:
                self.damaged[row] = f"has {count} cells where the table has {self.width}"
            if len(cells) < self._block.n_filled:
                self.last_short_row = row
            self.lines.append(number)
            self.tail += (cells + [""] * self.width)[: self.width]

    def _pack(self, count: int) -> None:
        limits.check_size(len(self.lines), self.width)
        cells = self.tail[:count]
        del self.tail[:count]
        if self._missing:
            cells = ["" if self._is_marked_missing(cell.strip()) else cell for cell in cells]
        for column, batches in enumerate(self._batches):
            batches.append(pack(cells[column :: self.width]))

    def _is_marked_missing(self, cell: str) -> bool:
        """--missing -999 also means -999.0."""
        return cell.startswith(self._missing) and any(
            cell == word or not set(readings(cell).values()).isdisjoint(readings(word).values())
            for word in self._missing
        )


def second_table(start: int, header_line: int | None) -> Ambiguity:
    return Ambiguity(
        f"a second table starts at line {start}.",
        [{"header_line": header_line}] if header_line else [],
        "Save each table as a file of its own",
    )
