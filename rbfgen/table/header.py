"""The header that fits a block of data, and the line where the data start."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

from rbfgen.errors import InputError
from rbfgen.table.block import Block
from rbfgen.table.options import Ambiguity
from rbfgen.table.source import Source, SplitLine, trimmed
from rbfgen.table.spelling import COMMENT_MARKS, NUMBER, form_of, is_alarm, is_unit, readings, tidy

_REMARKS = re.compile(r"(comment|remark|note)s?", re.I)


@dataclass(frozen=True)
class Header:
    line: int = 0  # 0 if there is none
    cells: list[str] = field(default_factory=list)  # as in the file
    names: list[str] = field(default_factory=list)  # by column; "" where one has none
    has_units: bool = False  # a line of words stands between it and the data
    may_be_data: bool = False


def find_header(
    above: list[SplitLine], first: SplitLine, block: Block, source: Source, header_line: int | None
) -> Header:
    """`above` are the lines before `first`, the first complete row."""
    if header_line == 0:
        return Header()
    if header_line:
        chosen: SplitLine | None = next(line for line in above if line[0] == header_line)
    else:
        chosen = _choose(above, block, source) or (first if _is_odd_row(first[1], block) else None)
    if chosen is None:
        return Header()
    number, cells = chosen
    names = _names(cells, block, source)
    if names is None and (source.separator == " " or len(cells) > block.max_cells):
        # Any of the names may be the one that was split wrongly, and those after it would shift.
        raise InputError(
            f"{_misfit(chosen, block)} Give each column one name, in quotes if need be."
        )
    has_units = any(n > number and _is_wordy(below, block) for n, below in above)
    has_numbers = sum(map(_is_plain_number, cells)) > 1 or block.count_numbers(cells) > 0
    names = [" ".join(tidy(name).split()) for name in names or trimmed(cells)]
    names[0] = re.sub(r"^(#|// |% ) ?(?=.)", "", names[0])
    return Header(number, trimmed(cells), names, has_units, has_numbers and not has_units)


def is_flawed_row(cells: list[str], block: Block, under_header: bool) -> bool:
    """Whether a line above the first complete row is data too, and not a title or units."""
    n_filled, n_numbers = len(trimmed(cells)), block.count_numbers(cells)
    if not under_header:
        is_title = block.has_words(cells) and n_filled < block.n_filled
        return n_numbers > 0 and 2 * n_filled > block.n_filled and not is_title
    is_rule = not re.search(r"[\w?]", "".join(cells))
    is_blank = not (block.has_words(cells) or is_rule or n_filled < 2)
    has_label = any(label in column for label, column in block.labels(cells))
    return n_numbers > 0 or is_blank or has_label or all(map(is_alarm, block.values(cells)))


def _names(cells: list[str], block: Block, source: Source) -> list[str] | None:
    """A line's cells, each over its column, or None if their count does not fit the block."""
    names = trimmed(cells)
    if len(names) == block.n_filled + 1 and (names[0] in COMMENT_MARKS or names[0][-1:] == ":"):
        return names[1:]
    if len(cells) == block.n_filled - 1 and _lacks_corner(names, block, source):
        return ["", *names]
    spare = names[block.max_cells :]
    return names if len(cells) >= block.n_filled and all(map(_REMARKS.fullmatch, spare)) else None


def _lacks_corner(names: list[str], block: Block, source: Source) -> bool:
    """Whether the first column is the side of a grid, or row names as R writes them."""
    side = [row[0].strip() for row in block.rows]
    if all(map(_is_plain_number, names)):
        return source.separator == " "
    # Between commas, one value too many is more likely a decimal comma.
    counts = source.separator != "," and side[1:] == [str(n) for n in range(2, len(side) + 1)]
    return counts or (source.quotes_first_cell and len(set(side)) == len(side))


def _choose(above: list[SplitLine], block: Block, source: Source) -> SplitLine | None:
    """Of the lines that fit, the one that tells the most columns apart. Titles tell fewer."""
    fitting: list[SplitLine] = []
    for number, cells in reversed(above):
        names, n_names = _names(cells, block, source), sum(map(bool, trimmed(cells)))
        is_wordy = _is_wordy(cells, block)
        if names and (n_names > 1 or len(names) >= block.n_filled):
            is_prose = any(re.search(r": \d", name) for name in names)  # "Sample rate: 100 Hz"
            if (block.has_words(names) and not is_prose) or _is_top_of_grid(names, block):
                fitting.insert(0, (number, cells))
        elif is_wordy and n_names > 1 and not cells[0].startswith(COMMENT_MARKS):
            if fitting:
                break
            if not (_are_units(cells) or any(map(is_alarm, cells))):
                higher = [n for n, other in above if n < number and _names(other, block, source)]
                # Numbering the columns would split each 12,5 of a file with decimal commas in two.
                may_be_split = source.separator == "," and "." not in str(block.rows)
                options = [{"header_line": n} for n in higher[-1:] + ([] if may_be_split else [0])]
                raise Ambiguity(_misfit((number, cells), block), options)

    def rank(line: SplitLine) -> tuple[bool, int, bool]:
        cells = line[1]
        repeats_label = any(label in column for label, column in block.labels(cells))
        n_names = len({cell.strip() for cell in cells if re.search(r"\w", cell)})
        is_setting = sum(map(_is_plain_number, cells)) == 1 and "1" not in cells  # such as "Gain,2"
        return not repeats_label, n_names, not is_setting

    top_rank = max(map(rank, fitting), default=None)
    best = [line for line in fitting if rank(line) == top_rank]
    # Numbers are names, as an oscilloscope's channels are, only over units or with no rival.
    if best and not _are_units(best[-1][1]):
        best = [line for line in best if _is_wordy(line[1], block)] or best[:1]
    if len(best) < 2 or best[-1][0] - best[-2][0] > block.line_step:
        return best[-1] if best else None
    upper, lower = best[-2:]
    if _are_units(lower[1]) or not rank(lower)[0]:
        return upper
    raise Ambiguity(
        f"line {upper[0]} or line {lower[0]} may hold the column names.",
        [{"header_line": upper[0]}, {"header_line": lower[0]}],
    )


def _is_odd_row(cells: list[str], block: Block) -> bool:
    """Whether a first row of numbers is unlike the rest, as wavelengths or 0, 1, 2 would be."""
    for label, column in block.labels(cells):
        if label not in column and min(Counter(column).values(), default=0) > 2:
            return True
    values = block.values(cells)
    others = [block.values(row) for row in block.rows if row is not cells]
    # Three fractions are in order by chance too often.
    is_telling = len(values) > 4 or (len(values) > 2 and all(x.strip().isdigit() for x in values))
    return is_telling and len(others) > 2 and _ascends(values) and not any(map(_ascends, others))


def _is_top_of_grid(names: list[str], block: Block) -> bool:
    side = [block.values(row)[0] for row in block.rows[1:4]]
    corner, *top = names[block.numeric[0] :] or [""]
    top = list(filter(_is_plain_number, top))
    return not corner and all(_ascends(axis) or _ascends(axis[::-1]) for axis in (top, side))


def _ascends(cells: list[str]) -> bool:
    values = [readings(cell).values() for cell in cells]
    return len(values) > 1 and all(values) and all(min(a) < max(b) for a, b in pairwise(values))


def _is_plain_number(cell: str) -> bool:
    return form_of(cell) == NUMBER


def _is_wordy(cells: list[str], block: Block) -> bool:
    return block.has_words(cells) and not block.count_numbers(cells)


def _are_units(cells: list[str]) -> bool:
    return 2 * sum(map(is_unit, cells)) >= sum(map(bool, trimmed(cells)))


def _misfit(line: SplitLine, block: Block) -> str:
    count = len(trimmed(line[1]))
    return f"line {line[0]} has {count} names, but the rows have {block.n_filled} values."
