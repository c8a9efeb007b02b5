"""A table in memory: its columns, found by name, and the rows that can be used."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rbfgen.arrays import Bools, Ints
from rbfgen.errors import InputError
from rbfgen.table import spelling
from rbfgen.table.field import Field
from rbfgen.table.options import ReadOptions
from rbfgen.table.spelling import is_missing, meant_name, same_names, shown

GRID_ADVICE = " If it is no grid, but a table whose columns are named by numbers, give --no-grid."
MAX_LIKELY_CLASSES = 20  # more different values are seldom classes


def listed(items: Iterable[object], limit: int = 12) -> str:
    words = [str(item) for item in items]
    more = f" and {len(words) - limit:,} more" if len(words) > limit else ""
    return ", ".join(words[:limit]) + more


@dataclass(frozen=True, eq=False)
class Table:
    fields: list[Field]
    has_header: bool
    paths: list[Path]
    files: Ints  # for each row, an index into `paths`
    lines: Ints  # where each row stands in its file
    damaged: Mapping[int, str]  # by row: why its cells cannot be trusted
    cut_off: Bools  # always left out: a last row that is incomplete, or a grid's empty cell
    restarts: Bools  # rows that start another file, or follow a repeated header
    reading: ReadOptions
    notes: list[str]
    is_grid: bool = False  # its fields are a grid's side, top and values, and its rows the points

    @property
    def _names(self) -> list[str]:
        return [field.name for field in self.fields]

    def named(self, name: str) -> Field | None:
        """The column of this name; letter case and spaces count only where they must."""
        matches = [self.fields[index] for index in same_names(name, self._names)]
        if any(field.cells.batches != matches[0].cells.batches for field in matches):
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
                        f"Choose from: {self.names()}.{GRID_ADVICE * self.is_grid}"
                    )
                del pieces[:count]
        is_guess = self.is_grid and not self.reading.grid
        if is_guess and option == "--predict" and self.fields[0] in chosen:
            raise InputError(f"--predict names a grid's side. If so, give --grid.{GRID_ADVICE}")
        return list(dict.fromkeys(chosen))

    def names(self, only: Sequence[Field] = ()) -> str:
        return listed((shown(field.name) for field in only or self.fields), limit=30)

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
        if spelling.is_ambiguous(spelling.split_quantity(cell)[1]) and not field.decimal:
            raise InputError(f"{place} {spelling.ASK_FOR_DECIMAL}")
        options = self.dropping_options(field, sorted(strays))
        drop = f", or drop such rows with {options}" if options else ""
        raise InputError(f"{place} is not a number. Correct it{drop}.{advice}")

    def dropping_options(self, field: Field, words: list[str]) -> str:
        """What drops the rows with these words, or "" if that takes many or would lose a class."""
        if len(words) > 3 or any(shown(word) != f"'{word}'" for word in words):
            return ""
        # A word may be a class in its own column, and --missing applies to the others too.
        suspects = [f for f in self.fields if f.kind == "text" or f in (field, self.fields[-1])]
        dropped = np.any([f.cells.texts == word for f in suspects for word in words], axis=0)
        if all(word.lower().startswith("err") or spelling.is_number(word) for word in words):
            suspects.remove(field)
        if not (self.intact & ~dropped).any() or self._lost_class(suspects, dropped):
            return ""
        return " ".join(f"--missing {shown(word)}" for word in words) + " --drop-missing"

    def _lost_class(self, fields: Iterable[Field], dropped: Bools) -> str | None:
        """A label that only dropped rows have, in a column of a few labels that repeat."""
        for field in fields:
            sample = field.cells.sample
            is_amount = field.kind == "number" and np.any(field.numbers % 1 > 0)
            if not is_amount and len(set(sample)) <= min(MAX_LIKELY_CLASSES, len(sample) / 2):
                lost = set(field.cells.texts[self.intact]) - set(field.cells.texts[~dropped])
                if labels := sorted(x for x in lost if x.lower() not in spelling.MISSING_LABELS):
                    return f"{shown(labels[0])} in {field}"
        return None

    def usable_rows(self, missing: Mapping[Field, Bools]) -> Bools:
        """The rows that are intact and miss nothing. Others are dropped only on request."""
        usable = self.intact
        lacking = np.logical_or.reduce([np.zeros_like(usable), *missing.values()]) & usable
        usable &= ~lacking
        lacking[list(self.damaged)] = True
        rows = np.flatnonzero(lacking)
        if not rows.size:
            return usable
        first = int(rows[0])
        cause = self.damaged.get(first)
        if not cause:
            field = next(field for field, mask in missing.items() if mask[first])
            cell = field.cells.texts[first]
            held = spelling.UNCOMPUTED_ADVICE if cell == spelling.UNCOMPUTED else shown(cell)
            cause = f"has no value in {field}" + (f", only {held}" if cell else "")
        fault, count = f"line {self.line(first)} {cause}.", f"{rows.size:,} of {len(usable):,} rows"
        if not usable.any():
            raise InputError(f"no row is complete: {fault}")
        if not self.reading.drop_missing:
            labels = [f for f in missing if f.kind == "text" or f is self.fields[-1]]
            if lost := self._lost_class(labels, lacking):
                raise InputError(f"{fault} Mend it: no row with {lost} is complete.")
            raise InputError(
                f"{fault} Mend it, or give --drop-missing to leave out the incomplete rows "
                f"({count})."
            )
        self.notes.append(f"Dropped {count} as incomplete, by line: {self.list_lines(rows)}.")
        return usable

    def note_unused(self, fields: Sequence[Field], reason: str) -> None:
        if fields:
            self.notes.append(f"Not used ({reason}): {listed(fields, limit=30)}.")
