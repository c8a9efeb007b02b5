"""A table in memory: its columns, found by name, and the rows that can be used."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rbfgen.arrays import Bools, Ints
from rbfgen.errors import InputError
from rbfgen.table.field import Field
from rbfgen.table.options import ReadOptions
from rbfgen.table.source import SAMPLE_LINES
from rbfgen.table.spelling import is_ambiguous, is_missing, meant_name, same_names, shown


def listed(items: Iterable[object], most: int = 12) -> str:
    words = [str(item) for item in items]
    more = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more


@dataclass(frozen=True, eq=False)
class Table:
    fields: list[Field]
    has_header: bool
    paths: list[Path]
    files: Ints  # for each row, an index into `paths`
    lines: Ints  # where each row stands in its file
    damaged: Mapping[int, str]  # by row: why its cells cannot be trusted
    cut_off: Bools  # a file's last row if it is incomplete, which is always left out
    restarts: Bools  # rows that start another file, or follow a repeated header
    reading: ReadOptions
    notes: list[str]

    @property
    def _names(self) -> list[str]:
        return [field.name for field in self.fields]

    def named(self, name: str) -> Field | None:
        """The column of this name; letter case and spaces count only where they must."""
        matches = [self.fields[index] for index in same_names(name, self._names)]
        if len(matches) > 1:
            raise InputError(
                f"columns {listed(field.position for field in matches)} all go by the name "
                f"{shown(name)}. Give each a name of its own."
            )
        return matches[0] if matches else None

    def _typed(self, word: str) -> Field | None:
        """The column that a user means: by name, by number, or by its name without the unit."""
        word = word.strip()
        numbered = [field for field in self.fields if str(field.position) == word]
        meant = meant_name(word, self._names)
        return self.named(word) or next(
            iter(numbered), None if meant is None else self.fields[meant]
        )

    def select(self, option: str, values: str | Sequence[str]) -> list[Field]:
        """The columns that an option lists. A comma separates, unless it is part of a name."""
        chosen = []
        for value in [values] if isinstance(values, str) else values:
            pieces = value.split(",")
            longest = 1 + max(field.name.count(",") for field in self.fields)
            while pieces:
                for count in range(min(longest, len(pieces)), 0, -1):
                    if field := self._typed(",".join(pieces[:count])):
                        chosen.append(field)
                        break
                else:
                    raise InputError(
                        f"{option} names {shown(pieces[0])}, which is no column. "
                        f"Choose from: {self.names()}."
                    )
                del pieces[:count]
        return list(dict.fromkeys(chosen))

    def names(self, only: Sequence[Field] = ()) -> str:
        return listed((shown(field.name) for field in only or self.fields), most=30)

    @property
    def intact(self) -> Bools:
        intact = np.ones(len(self.lines), bool)
        intact[list(self.damaged)] = False
        return intact & ~self.cut_off

    def line(self, row: int | np.integer) -> str:
        """What follows the word "line" in a message about this row."""
        return f"{self.lines[row]}" + f" of {self.paths[self.files[row]]}" * (len(self.paths) > 1)

    def list_lines(self, rows: Ints) -> str:
        return listed(map(self.line, rows))

    def missing_numbers(self, field: Field, advice: str = "") -> Bools:
        """The rows where a column has no value. Anything else that is no number is an error."""
        missing = np.isnan(field.numbers) & self.intact
        rows = np.flatnonzero(missing)
        if not rows.size:
            return missing
        cells = field.cells.texts[rows].tolist()
        strays = {cell for cell in set(cells) if not is_missing(cell)}
        if not strays:
            return missing
        row, cell = next(pair for pair in zip(rows, cells, strict=True) if pair[1] in strays)
        place = f"line {self.line(row)}, {field}: {shown(cell)}"
        if is_ambiguous(cell):
            raise InputError(
                f"{place} may have decimals or thousands. Give --decimal comma or --decimal point."
            )
        if not self.has_header and row < SAMPLE_LINES:
            advice += " If a line holds the column names, give it with --header-line."
        raise InputError(
            f"{place} is not a number. Correct it, or drop such rows with "
            f"--missing {shown(cell)} --drop-missing.{advice}"
        )

    def usable_rows(self, missing: Mapping[Field, Bools]) -> Bools:
        """The rows that are intact and miss nothing. Others are dropped only on request."""
        usable = self.intact
        lacking = np.logical_or.reduce([np.zeros_like(usable), *missing.values()]) & usable
        usable &= ~lacking
        lacking[list(self.damaged)] = True
        rows = np.flatnonzero(lacking)
        if rows.size:
            first = int(rows[0])
            cause = self.damaged.get(first) or next(
                f"has no value in {field}" + (f" ({shown(cell)})" if cell else "")
                for field, mask in missing.items()
                if mask[first]
                for cell in [field.cells.texts[first]]
            )
            count = f"{rows.size:,} of {len(usable):,} rows"
            if not usable.any():
                raise InputError(f"no row is complete: line {self.line(first)} {cause}.")
            if not self.reading.drop_missing:
                raise InputError(
                    f"line {self.line(first)} {cause}. Mend it, or give --drop-missing to leave "
                    f"out the incomplete rows ({count})."
                )
            lines = self.list_lines(rows)
            self.notes.append(f"Dropped {count} as incomplete, by line: {lines}.")
        return usable

    def note_unused(self, fields: Sequence[Field], reason: str) -> None:
        if fields:
            self.notes.append(f"Not used ({reason}): {listed(fields, most=30)}.")
