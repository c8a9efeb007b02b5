"""The options that settle what a table leaves ambiguous."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from rbfgen.errors import InputError

DecimalMark: TypeAlias = Literal["point", "comma"]
Option: TypeAlias = Mapping[str, Any]  # a field of ReadOptions, and its value

SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the command-line option of its name. None leaves the choice to the file."""

    separator: str | None = None  # a key of SEPARATORS
    decimal: DecimalMark | None = None
    encoding: str = "utf-8"
    header_line: int | None = None  # counted from 1; 0 if there is no header
    sheet: str | None = None
    missing: tuple[str, ...] = ()  # more spellings of a missing value
    drop_missing: bool = False
    grid: bool | None = None


DEFAULT_READING = ReadOptions()


class Ambiguity(InputError):
    """A fault that an option may settle. The reader tries each option before it advises it."""

    def __init__(self, cause: str, options: Sequence[Option], mend: str = "Mend the file") -> None:
        super().__init__(cause)
        self.options, self._mend = options, mend

    def advising(self, working: Sequence[Option]) -> str:
        advice = ", or ".join(_spelled(*item) for option in working for item in option.items())
        return f"{self} {self._mend}" + (f", or give {advice}." if advice else ".")


def _spelled(name: str, value: object) -> str:
    if name == "header_line":
        names = f"--header-line {value} to read the columns that line {value} names"
        return names if value else "--no-header to number the columns"
    return "--grid to read it as a grid" if name == "grid" else f"--{name} {value}"
