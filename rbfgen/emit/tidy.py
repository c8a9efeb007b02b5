"""What is done to the C once it is whole, so that no template has to think of it."""

import re
import textwrap
from collections.abc import Iterator

from rbfgen.emit.text import LINE_LENGTH, fill

# These may hold users' text, in which nothing is code.
_COMMENT_OR_STRING = r'/\*.*?\*/|"(?:\\.|[^"\\\n])*"'
_SIZE_MACRO = re.compile(r"^#define (\w+) \d+u( /\*.*\*/)?\n", re.MULTILINE)
_SIGNATURE = re.compile(r"(\w[\w *]*\()([\w *,]+)(\);?)")
_PLACED_TABLE = re.compile(r'(static const .*) (\w+_TABLE\("\w+"\) = \{)')
_PROSE = re.compile(r" *(\* |/\*(?!.*\*/))")  # part of a longer comment, which its author laid out
_REMARK = re.compile(r"( *)(.*?) */\* (.*) \*/")
# A line may end after any of these. Those that bind most loosely come first.
_BREAKS = (";", ",", " ?", " :", " ||", " &&", " |", " ^", " &", " >", " <", " +", " -", " *", " =")
_INDENT = 4


def read_tables_directly(code: str) -> str:
    """Take out each parameter struct that the code does not define.

    Templates pass `params` to each stage, and read `params->tiles`. Without --with params there is
    only one set of numbers, so that becomes NAME_tiles.
    """
    for prefix in sorted(set(re.findall(r"^\w.*\(const (\w+)_params_t \*", code, re.MULTILINE))):
        if f"\nstatic const {prefix}_params_t " not in code:
            code = _without_struct(code, prefix)
    return code


def _without_struct(code: str, prefix: str) -> str:
    def without_params(function: re.Match[str]) -> str:
        text = _replace(rf"const {prefix}_params_t \*params, | *\(void\)params;\n", "", function[0])
        return _replace(r"\bparams, ", "", _replace(r"\bparams->", f"{prefix}_", text))

    takes_params = rf"^\w.*\(const {prefix}_params_t \*params, .*\n\{{\n(.*\n)*?\}}$"
    code = re.sub(takes_params, without_params, code, flags=re.MULTILINE)
    code = _replace(f"&{prefix}_params, ", "", code)
    return _replace(rf"\b{prefix}_params\.", f"{prefix}_", code)


def drop_unused_sizes(code: str) -> str:
    def if_used(macro: re.Match[str]) -> str:
        return macro[0] if re.search(rf"\b{macro[1]}\b", code[macro.end() :]) else ""

    return _SIZE_MACRO.sub(if_used, code)


def wrap_lines(code: str) -> str:
    """Break the lines that are too long, which depends on the user's names."""
    return "\n".join(part for line in code.split("\n") for part in _wrapped(line))


def _replace(pattern: str, replacement: str, code: str) -> str:
    either = f"({_COMMENT_OR_STRING})|{pattern}"
    return re.sub(either, lambda found: found[1] or replacement, code, flags=re.DOTALL)


def _wrapped(line: str) -> Iterator[str]:
    if len(line) <= LINE_LENGTH or _PROSE.match(line) or line.endswith("\\"):
        yield line
    elif table := _PLACED_TABLE.fullmatch(line):
        yield from (table[1], " " * _INDENT + table[2])
    elif signature := _SIGNATURE.fullmatch(line):
        opening, parameters, end = signature.groups()
        lines = fill(parameters.split(", "), LINE_LENGTH - len(opening) - 1)
        yield opening + ("\n" + " " * len(opening)).join(lines).removesuffix(",") + end
    elif remarked := _REMARK.fullmatch(line):
        margin, statement, remark = remarked.groups()
        width = LINE_LENGTH - len(f"{margin}/*  */")
        lines = textwrap.wrap(remark, width, break_long_words=False, break_on_hyphens=False)
        yield f"{margin}/* " + f"\n{margin} * ".join(lines) + " */"
        if statement:
            yield from _wrapped(margin + statement)
    elif line.lstrip().startswith("#"):
        yield " \\\n".join(_broken(line, LINE_LENGTH - 2))
    else:
        yield from _broken(line, LINE_LENGTH)


def _broken(line: str, width: int) -> Iterator[str]:
    margin = " " * (len(line) - len(line.lstrip()) + _INDENT * (1 + line.endswith("{")))
    # Comments and strings are blanked, so that no break falls within one.
    code = re.sub(_COMMENT_OR_STRING, lambda found: "_" * len(found[0]), line)
    while len(line) > width and (end := _best_break(code[: width + 1], len(margin))):
        yield line[:end]
        line, code = margin + line[end:].lstrip(), margin + code[end:].lstrip()
    yield line


def _best_break(code: str, margin: int) -> int | None:
    """After the loosest operator within the fewest brackets, or else where a call opens."""

    def badness(place: tuple[int, int]) -> tuple[bool, int, int, int]:
        looseness, end = place
        depth = sum(map(code[:end].count, "([")) - sum(map(code[:end].count, ")]"))
        return end < LINE_LENGTH // 3, depth, looseness, -end

    places = [
        (looseness, found.end() - 1)
        for looseness, operator in enumerate(_BREAKS)
        for found in re.finditer(re.escape(f"{operator} "), code)
        if found.start() > margin
    ]
    if places:
        return min(places, key=badness)[1]
    call = re.search(r"\w\(", code[:-1])
    return call.end() if call else None
