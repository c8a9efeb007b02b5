"""Numbers and users' words as C. Whatever the words hold, they stay words."""

import decimal
import math
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from rbfgen.errors import InputError
from rbfgen.lower.interface import to_float32

LINE_LENGTH = 100
_LONGEST_NAME = 40
# NAME.h would hide these from every file that has its folder on the include path.
_SYSTEM_HEADERS = re.compile(
    "assert|complex|ctype|errno|features|fenv|float|inttypes|iso646|limits|locale|math|setjmp|"
    "signal|std(align|arg|atomic|bool|def|int|io|lib)|strings?|tgmath|threads|time|uchar|unistd|"
    "wchar|wctype|arm_mve|arduino",
    re.IGNORECASE,
)


def float_literal(value: float) -> str:
    """The fewest digits that give the same float back."""
    rounded = np.float32(to_float32(value))
    if not np.isfinite(rounded):
        raise ValueError(f"{value} has no float literal")
    if rounded == 0 or 1e-4 <= abs(rounded) < 1e7:
        return np.format_float_positional(rounded, trim="0") + "f"
    return np.format_float_scientific(rounded, trim="0") + "f"


def float_bits(value: float) -> int:
    return int(np.float32(value).view(np.uint32))


def hex_literal(value: int) -> str:
    return f"0x{int(value) & 0xFFFFFFFF:08X}u"


def int32_literal(value: int) -> str:
    return "INT32_MIN" if value == -(2**31) else str(int(value))


def scale_literal(scale: float) -> str:
    return f"INT32_C({round(scale)})" if 1 <= scale <= 1e9 else float_literal(scale)


def at_least(value: float) -> str:
    """Three digits, rounded up, so that a stated error is never below the true one."""
    rounded = decimal.Context(prec=3, rounding=decimal.ROUND_CEILING).create_decimal(
        repr(float(value))
    )
    return f"{float(rounded):g}"


def readable_range(low: float, high: float) -> tuple[str, str]:
    """Four digits of the span, rounded inwards, so that all that is stated is accepted."""
    step = decimal.Decimal(1).scaleb(math.floor(math.log10(high - low)) - 3)

    def rounded(limit: float, direction: str) -> str:
        value = decimal.Decimal(f"{limit:.15g}")  # 0.1 + 0.2 is 0.3, to the C as well
        steps = value / step
        if 100 * steps != (100 * steps).to_integral_value():  # a short one stays as it was typed
            value = steps.to_integral_value(direction) * step
        return f"{float(value) + 0.0:.15g}"

    return rounded(low, decimal.ROUND_CEILING), rounded(high, decimal.ROUND_FLOOR)


def c_string(text: str) -> str:
    """Octal escapes end by themselves, and without ? * or / no trigraph or comment can form."""
    plain = re.compile(rb"[^ !#-)+-.0->@-\[\]-~]")
    escaped = plain.sub(lambda byte: b"\\%03o" % byte[0][0], text.encode(errors="replace"))
    return f'"{escaped.decode()}"'


def quoted(text: str) -> str:
    return f'"{commented(text)}"'


def commented(text: str) -> str:
    """For a comment: readable, on one line, and unable to end or open one."""
    shown = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=[*/])|(?<=\?)(?=\?)", r"\\", shown)


def wrap(text: str, indent: int = 0) -> str:
    """Our own prose, as the lines of a block comment."""
    lines = textwrap.wrap(" ".join(text.split()), LINE_LENGTH - 6 - indent, break_on_hyphens=False)
    return ("\n * " + " " * indent).join(lines)


def fill(items: Iterable[str], width: int) -> list[str]:
    """Items separated by commas, as many to a line as fit."""
    lines = [""]
    for item in items:
        if lines[-1] and len(lines[-1]) + len(item) + 2 > width:
            lines.append("")
        lines[-1] += f" {item}," if lines[-1] else f"{item},"
    return lines


def initialiser(items: Iterable[str]) -> str:
    lines = fill(items, LINE_LENGTH - 8)
    if len(lines) == 1 and len(lines[0]) < 60:
        return "{" + lines[0].removesuffix(",") + "}"
    return " \\\n    ".join(["{", *lines]) + " \\\n}"


def is_declaring(code: str) -> bool:
    """Whether these statements declare a variable in their own scope."""
    return bool(re.search(r"^(const|register|volatile|float|unsigned|\w+_t) ", code, re.MULTILINE))


def at_index(code: str, index: str, value: int) -> str:
    """A loop's body for its one turn."""
    code = code.replace(f"[{index}]", f"[{value}]").replace(f"[2u * {index}]", f"[{2 * value}]")
    code = code.replace(f"[(2u * {index}) + 1u]", f"[{2 * value + 1}]")
    # Comments are left as they are.
    return re.sub(rf"(/\*.*?\*/)|\b{index}\b", lambda m: m[1] or f"{value}u", code, flags=re.DOTALL)


def _words(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text)
    letters = "".join(c for c in letters if not unicodedata.combining(c))
    return re.sub("[^A-Za-z0-9]+", "_", letters).strip("_")[:_LONGEST_NAME].rstrip("_")


def macro_names(texts: Sequence[str], suffixes: Sequence[str] = ()) -> list[str]:
    """A distinct upper-case name for each text, even with any of the suffixes added."""
    taken: set[str] = set()
    names = []
    for index, text in enumerate(texts):
        spoken = re.sub(r"\[-(\d+)]$", r" lag \1", re.sub(r"^-(?=[\d.])", "minus ", text))
        name = _words(spoken).upper() or str(index)
        while taken & (family := {name, *(name + suffix for suffix in suffixes)}):
            name += f"_{index}"
        taken |= family
        names.append(name)
    return names


def name_from_stem(stem: str) -> str:
    name = _words(stem) or "model"
    return f"model_{name}" if name[0].isdigit() or _SYSTEM_HEADERS.fullmatch(name) else name


def check_name(name: str) -> None:
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,63}", name) or _SYSTEM_HEADERS.fullmatch(name):
        raise InputError(
            f"the name {name!r} cannot prefix C symbols and files: it must be a letter, then up to "
            f"63 letters, digits or _, and not a system header's. Try {name_from_stem(name)!r}."
        )
