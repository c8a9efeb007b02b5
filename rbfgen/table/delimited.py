"""CSV, TSV and space-aligned text."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from statistics import mode

from rbfgen.errors import InputError
from rbfgen.table import limits
from rbfgen.table.options import SEPARATORS, Ambiguity, ReadOptions
from rbfgen.table.source import SAMPLE_LINES, Source, SplitLine, sample_length
from rbfgen.table.spelling import TEXT, form_of, holds_number, is_number

# Byte-order marks, colour codes, and the time that Arduino's serial monitor puts before each line.
_INVISIBLE = re.compile(r"\ufeff|\x1b\[[\d;]*[mK]|^\d\d:\d\d:\d\d\.\d{3} -> ", re.M)
_NO_BREAK_SPACE = re.compile(r"(?<!\d)\u00a0|\u00a0(?!\d)")  # between digits it groups them
_ROW_IN_QUOTES = re.compile(r'(?=.*[,;\t])"(?:[^"]|"")*"\s*')
_WORD = re.compile(r'"[^"]*"|[^ \t\r\n]+')
_PHRASE = re.compile(r'"[^"]*"|[^ \t\r\n]+(?: [^ \t\r\n"]+)*')  # ends at a tab or two spaces
# A word, but a date keeps its time, a label its value and a name its bracketed unit.
_TERM = re.compile(
    r'"[^"]*"|\d+[-/.]\d+[-/.]\d+ \d+:\S+|\S+[:=] [-+]?\d\S*|[^ \t\r\n]+(?: [(\[][^()\[\]]*[)\]])?'
)
_SPLITS = (_PHRASE, _TERM, _WORD)


def read_delimited(raw: bytes, reading: ReadOptions) -> Source:
    n_lines = max(raw.count(b"\n"), raw.count(b"\r"))
    limits.check_size(n_lines - 1, 1)
    if reading.separator not in (None, *SEPARATORS):
        raise InputError(f"--separator must be one of: {', '.join(SEPARATORS)}.")
    texts: Iterator[str] = chain.from_iterable(_decode(raw, reading.encoding))
    head = list(islice(texts, SAMPLE_LINES + (reading.header_line or 0)))
    # A spreadsheet that opened the file as a single column saves each row in quotes.
    if _majority(_ROW_IN_QUOTES.fullmatch(text) for text in head if text.strip()):
        head, texts = list(map(_unquoted, head)), map(_unquoted, texts)
    sample = [text for text in head[max(0, (reading.header_line or 0) - 1) :] if text.strip()]
    del sample[sample_length(len("".join(sample[-1:]))) :]
    separator = SEPARATORS[reading.separator] if reading.separator else _choose_separator(sample)
    texts = chain(head, texts)
    return Source(
        _split_spaces(texts, sample) if separator == " " else _split(texts, separator),
        separator,
        n_lines,
        ends_mid_line=not raw.rstrip(b" \t\0\x1a").endswith((b"\n", b"\r")),
        quotes_first_cell=_majority(text[0] == '"' for text in sample),
    )


def _majority(votes: Iterable[object]) -> bool:
    return sum(1 if vote else -1 for vote in votes) > 0


def _unquoted(text: str) -> str:
    return next(csv.reader([text]))[0] + "\n" if _ROW_IN_QUOTES.fullmatch(text) else text


def _decode(raw: bytes, encoding: str) -> Iterator[list[str]]:
    """The lines, in batches."""
    try:
        stream = io.TextIOWrapper(io.BytesIO(raw), encoding=encoding)
        while text := stream.read(1 << 16):
            text += stream.readline(limits.MAX_LINE_LENGTH + 1)
            if len(text) - text.rfind("\n", 0, -1) > limits.MAX_LINE_LENGTH:
                raise InputError(
                    f"a line is past the limit of {limits.MAX_LINE_LENGTH:,} characters. "
                    "Save the table with one row on each line."
                )
            if any(mark in text for mark in "\ufeff\x1b>\u00a0"):
                text = _NO_BREAK_SPACE.sub(" ", _INVISIBLE.sub("", text))
            yield io.StringIO(text).readlines()
    except LookupError:
        raise InputError(f"--encoding {encoding} is unknown. Try cp1252 or utf-16.") from None
    except UnicodeError:
        options = [{"encoding": "utf-16"}, {"encoding": "cp1252"}]
        raise Ambiguity(f"it is not {encoding} text.", options, "Save it as UTF-8") from None


def _choose_separator(sample: list[str]) -> str:
    """The separator that leaves the most digits in cells that are numbers."""

    def digits(rows: list[list[str]]) -> int:
        numbers = (cell for row in rows for cell in row if holds_number(cell) and cell[-1] != ",")
        return sum(map(str.isdigit, "".join(numbers)))

    def split(mark: str) -> list[list[str]]:
        texts = (text for text in sample if mark in text)
        rows = (next(csv.reader([text], delimiter=mark, skipinitialspace=True)) for text in texts)
        return [row for row in rows if len(row) > 1]

    if len(sample) > 1 and "," not in sample[0] and all(map(is_number, sample[1:])):
        return " "  # one column, whose commas are decimal marks
    mark, rows = max(((mark, split(mark)) for mark in "\t;|,"), key=lambda way: digits(way[1]))
    # Spaces also stand inside labels and dates, so they win only where the others plainly fail.
    fails = 2 * len(rows) <= len(sample) or not digits(rows) or _majority(map(_is_glued, rows))
    return " " if fails and digits(list(map(_WORD.findall, sample))) > digits(rows) else mark


def _is_glued(cells: list[str]) -> bool:
    """Whether a cell is several numbers with spaces between."""
    spaced = (_WORD.findall(cell) for cell in cells if " " in cell or "\t" in cell)
    return any(len(words) > 1 and all(map(holds_number, words)) for words in spaced)


def _split(texts: Iterable[str], separator: str) -> Iterator[SplitLine]:
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            if reader.line_num > number:  # a cell with line breaks, or rows after a stray quote
                below = (text.split(separator) for cell in cells for text in cell.split("\n")[1:])
                if any(len(row) > 1 and any(map(is_number, row)) for row in below):
                    raise csv.Error
            yield number, cells
            number = reader.line_num + 1
    except csv.Error:
        raise InputError(f"line {number} opens a quote that it does not close. Mend it.") from None


def _split_spaces(texts: Iterable[str], sample: list[str]) -> Iterator[SplitLine]:
    """Any run of spaces ends a cell, unless a row has the table's width only with phrases kept."""
    width = _spaced_width(sample)
    for number, text in enumerate(texts, 1):
        if text.startswith("# "):  # as NumPy and gnuplot write a header
            text = f"#{text[1:].lstrip()}"
        cells = text.split() if text.isascii() and '"' not in text else _find(_WORD, text)
        if len(cells) > width:
            others = (_find(split, text) for split in _SPLITS)
            cells = next((other for other in others if len(other) == width), cells)
        yield number, cells


def _find(split: re.Pattern[str], text: str) -> list[str]:
    return [cell.strip('"') for cell in split.findall(text)]


def _spaced_width(sample: list[str]) -> int:
    """The number of columns: that of the coarsest split which a line of names agrees with."""
    data = [text for text in sample if any(map(holds_number, _WORD.findall(text)))] or [""]
    widths = [mode(len(_find(split, text)) for text in data) for split in _SPLITS]
    phrases = _find(_PHRASE, data[len(data) // 2])
    splits_a_number_off = any(
        form_of(cell) == TEXT and is_number(cell.partition(" ")[0]) for cell in phrases
    )
    if widths[0] == 1 or _is_glued(phrases) or splits_a_number_off:
        del widths[0]
    named = {len(_find(split, text)) for text in sample if text not in data for split in _SPLITS}
    return next((width for width in widths if width in named), widths[0])
