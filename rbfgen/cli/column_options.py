"""Options that say something of a column, such as --clip COL=LO:HI."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from rbfgen.errors import InputError
from rbfgen.table.spelling import meant_name

Value = TypeVar("Value")


def by_column(
    option: str,
    form: str,
    entries: Sequence[str],
    names: Sequence[str],
    parse: Callable[[str], Value],
) -> dict[str, Value]:
    """A name may lack its unit. An entry with no name holds for each column that has no other."""
    values: dict[str, Value] = {}
    for entry in sorted(entries, key=lambda entry: "=" in entry):
        name, equals, text = entry.rpartition("=")
        try:
            value = parse(text)
        except ValueError:
            raise InputError(f"{option} takes {form}, not {entry!r}.") from None
        index = meant_name(name, names)
        values |= dict.fromkeys(
            [name if index is None else names[index]] if equals else names, value
        )
    return values


def low_and_high(text: str) -> tuple[float, float]:
    low, high = text.split(":")
    return float(low), float(high)
