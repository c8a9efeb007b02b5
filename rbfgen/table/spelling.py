"""How numbers, missing values, times and names are spelled in a cell."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from rbfgen.table.options import DecimalMark

MISSING, NUMBER, TIME, TEXT = "", "#", "time", "text"  # the forms of a cell
COMMENT_MARKS = ("#", "//", "```")
UNCOMPUTED = "#FORMULA!"  # stands for a workbook's formula with no stored value
UNCOMPUTED_ADVICE = "a formula with no stored value (saving in a spreadsheet program stores it)"
ASK_FOR_DECIMAL = "may have decimals or thousands. Give --decimal comma or --decimal point."

# A class may well be called "none" or "-", so those are missing only among numbers.
MISSING_LABELS = frozenset({"", "?", "n/a", "na", "nan", "null", "#n/a"})
_MISSING_NUMBER = re.compile(
    r"|\?|n/a|(?-i:NA|na)|null|none|[-–—.]+|[-+]?(nan|inf|infinity|ovf)|#(n/a|name\?|[a-z/0]+!)",
    re.I,
)


def _number_pattern(mark: str, grouping: str) -> re.Pattern[str]:
    integer = rf"(?:[1-9]\d{{0,2}}(?:[{grouping}'’\u00a0\u202f]\d{{3}})+|\d+)"
    return re.compile(rf"[-+]?(?:{integer}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?")


_NUMBER: dict[DecimalMark, re.Pattern[str]] = {
    "point": _number_pattern(".", ","),
    "comma": _number_pattern(",", "."),
}
_TO_PYTHON = {
    "point": str.maketrans("", "", ",'’\u00a0\u202f"),
    "comma": str.maketrans(",", ".", ".'’\u00a0\u202f"),
}
_THREE_DIGITS = re.compile(r"[.,]\d{3}(?!\d)")
_HEX = re.compile(r"0[xX][0-9a-fA-F]{1,13}")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    rf"\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} +\d\d?,? \d{{2,4}}"
)
_CLOCK = r"\d+:\d\d[\d:.,]*(?: ?[ap]m)?(?: ?(?:z|utc|gmt|[a-z]{1,3}t))?(?: ?[-+]\d\d:?\d\d)?"
_STAMP = rf"(?:(?:{_DATE}),?[ T_]+)?{_CLOCK}|{_MONTH} +\d\d? {_CLOCK}(?: \d{{4}})?"
_TIME = re.compile(rf"\[?(?:[a-z]{{3,9}},? )?(?:{_DATE}|{_STAMP})\]?", re.I)
# A number with a logger's time or a label before it, or a unit after it.
_QUANTITY = re.compile(
    rf"(?:(?:{_STAMP}) +)?(?P<label>[^\W\d][^:=,;#]{{0,40}}[:=]|[$€£])? ?"
    r"(?P<number>[-+−]?[\d.,]*\d(?:e[-+]?\d+)?) ?"
    r"(?P<unit>(?:[^\W\d_]|[%°€])[^\d\s,;:=]{0,7}[23]?)?",
    re.I,
)
_UNIT = re.compile(
    r"[(\[].*[)\]]|[-%°].?|.{1,4}/.{1,4}|deg ?[CFK]?|units?|rpm|bar|psi|ppm|sec|min|dB|counts|mbar"
    r"|[kMmuµμnch]?(?:m|s|g|V|A|W|Hz|Pa|N|Nm|L|Ω|ohm)|[CFK]|(?i:second|volt|ampere|watt)s?"
)
_ALARM = re.compile(r".*\b(err|fail|fault|timeout|invalid).*", re.I)
_BRACKETED_UNIT = re.compile(r"\s*[(\[][^()\[\]]*[)\]]$")


def readings(text: str) -> dict[DecimalMark, float]:
    """The value of a cell under each decimal mark that makes it a number."""
    text = _unpadded(text).replace("−", "-").replace("－", "-").replace("．", ".")
    if _HEX.fullmatch(text):
        return dict.fromkeys(_NUMBER, float(int(text, 16)))
    return {
        mark: float(text.translate(_TO_PYTHON[mark]))
        for mark, pattern in _NUMBER.items()
        if pattern.fullmatch(text)
    }


def is_number(text: str) -> bool:
    return bool(_NUMBER["point"].fullmatch(text) or readings(text))


def is_ambiguous(text: str) -> bool:
    """Whether a cell is like 1,234 or 1.234, whose mark may also group thousands."""
    return bool(_THREE_DIGITS.search(text)) and len(set(readings(text).values())) > 1


def proven_marks(cells: Sequence[str]) -> set[DecimalMark]:
    """The decimal marks that some cell can only be read with."""
    signs: dict[DecimalMark, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}
    return {
        mark
        for mark, (own, other) in signs.items()
        if any(list(readings(x)) == [mark] for x in cells if own in x or x.count(other) > 1)
    }


def is_missing(text: str) -> bool:
    return bool(_MISSING_NUMBER.fullmatch(_unpadded(text)))


@lru_cache(maxsize=1 << 14)
def split_quantity(cell: str) -> tuple[str, str]:
    """A cell's form and its number. temp:21.5 C has the form temp:#C, and 21.5 the form #."""
    if is_number(cell := _unpadded(cell)):
        return NUMBER, cell
    if is_missing(cell) or _TIME.fullmatch(cell):
        return MISSING if is_missing(cell) else TIME, ""
    if (parts := _QUANTITY.fullmatch(cell)) and is_number(parts["number"]):
        return (parts["label"] or "") + NUMBER + (parts["unit"] or ""), parts["number"]
    return TEXT, ""


def form_of(cell: str) -> str:
    return split_quantity(cell)[0]


def holds_number(cell: str) -> bool:
    return NUMBER in form_of(cell)


def is_unit(cell: str) -> bool:
    return bool(_UNIT.fullmatch(tidy(cell)))


def is_alarm(cell: str) -> bool:
    """Whether a cell is what a logger writes for a failed reading."""
    return bool(_ALARM.fullmatch(cell))


def _unpadded(text: str) -> str:
    return text.strip("\0\x1a ").strip()


def tidy(text: str) -> str:
    """Without the differences that nobody can see: padding, kinds of space, and split accents."""
    return unicodedata.normalize("NFC", _unpadded(text).replace("\u00a0", " "))


def fold(name: str) -> str:
    """What is left of a name without letter case, spaces and full-width forms."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def without_unit(name: str) -> str:
    return _BRACKETED_UNIT.sub("", name)


def same_names(name: str, names: Sequence[str]) -> list[int]:
    """Where this name is among the names; letter case and spaces count only where they must."""
    for key in (tidy, fold):
        if found := [index for index, other in enumerate(names) if key(other) == key(name)]:
            return found
    return []


def meant_name(word: str, names: Sequence[str]) -> int | None:
    """Which name a user means, who may leave out its unit. None unless exactly one fits."""
    found = same_names(word, names) or same_names(word, list(map(without_unit, names)))
    return found[0] if len(found) == 1 else None


def shown(text: str) -> str:
    """A cell as a message quotes it: short, and with control characters escaped."""
    return repr(text if len(text) <= 60 else f"{text[:57]}...")
