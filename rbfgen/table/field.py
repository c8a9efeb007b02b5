"""One column of a table, and its cells read as numbers."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import msgspec
import numpy as np

from rbfgen.arrays import Floats
from rbfgen.errors import InputError
from rbfgen.table import spelling
from rbfgen.table.cells import JOINER, Cells
from rbfgen.table.options import DecimalMark
from rbfgen.table.spelling import MISSING, NUMBER, TIME, form_of, readings, shown, split_quantity

Kind: TypeAlias = Literal["empty", "number", "switch", "time", "quantity", "text"]

_SWITCHES = {"false": 0.0, "true": 1.0, "off": 0.0, "on": 1.0, "no": 0.0, "yes": 1.0}
# Such as 12.5 V, <3, or a logger's prefix before the first value.
_NUMBER_WITH_TEXT = re.compile(r"(?:[<~$€£(]|.*[:=>\]])? ?[-+]?\d[\d., ]*\D{0,8}")


@dataclass(frozen=True, eq=False)
class Field:
    name: str
    position: int  # in the file, counted from 1
    named: bool
    cells: Cells
    decimal: DecimalMark | None  # None if nothing tells
    parts: tuple["Field", ...] = ()  # if from several files, each with a decimal mark of its own

    def __str__(self) -> str:
        return f"column {shown(self.name)}" if self.named else f"column {self.position}"

    @cached_property
    def form(self) -> str:
        """The label and unit that its numbers have, but for a few faults."""
        forms = Counter(form for form in map(form_of, self.cells.sample) if NUMBER in form)
        return next((form for form in forms if forms[form] > 0.9 * forms.total()), NUMBER)

    @cached_property
    def kind(self) -> Kind:
        sample = [cell for cell in self.cells.sample if form_of(cell) != MISSING]
        if not sample:
            cells = set(self.cells.texts.tolist())
            is_empty = spelling.UNCOMPUTED not in cells and all(map(spelling.is_missing, cells))
            return "empty" if is_empty else "number"
        if all(cell.lower() in _SWITCHES for cell in sample):
            return "switch"
        forms = Counter(map(form_of, sample))
        if 2 * forms[TIME] > len(sample):
            return "time"
        # Even a few plain numbers make the words faults to report, not a column to leave out.
        if (10 if self.form == NUMBER else 2) * forms[self.form] >= len(sample):
            return "number"
        if 2 * sum(bool(_NUMBER_WITH_TEXT.fullmatch(cell)) for cell in sample) > len(sample):
            return "quantity"
        return "text"

    @cached_property
    def numbers(self) -> Floats:
        """NaN where a cell is missing, or is no finite number."""
        if self.parts and all(part.form == self.form for part in self.parts):
            return np.concatenate([part.numbers for part in self.parts])
        values = np.concatenate([self._parse_batch(batch) for batch in self.cells.batches])
        values[np.isinf(values)] = np.nan
        return values

    def _parse_batch(self, batch: str) -> Floats:
        # Python reads 1_000 as a number, and 1.234 as if the point could not group thousands.
        if (
            self.form == NUMBER
            and "_" not in batch
            and not (self.decimal == "comma" and "." in batch)
        ):
            plain = batch.replace(",", ".") if self.decimal == "comma" else batch
            if "," not in plain:
                with suppress(msgspec.DecodeError):  # several times as fast as float(), but strict
                    json = f"[{plain.replace(JOINER, ',')},0]"
                    return np.array(msgspec.json.decode(json, type=list[float])[:-1])
            with suppress(ValueError):
                return np.fromiter(map(float, plain.split(JOINER)), np.float64)
        cells = batch.split(JOINER)
        values = {cell: self._parse(cell.strip()) for cell in set(cells)}
        return np.array([values[cell] for cell in cells])

    def _parse(self, cell: str) -> float:
        if self.form == NUMBER and self.decimal != "comma" and "_" not in cell:
            with suppress(ValueError):
                return float(cell)
        form, number = split_quantity(cell)
        if form != self.form:
            return _SWITCHES.get(cell.lower(), np.nan) if self.kind == "switch" else np.nan
        found = readings(number)
        if len(set(found.values())) == 1:
            return next(iter(found.values()))
        return np.nan if self.decimal is None and "," in number else found[self.decimal or "point"]


def make_fields(
    names: list[str],
    columns: list[Cells],
    decimal: DecimalMark | None,
    separator: str | None,
    notes: list[str],
) -> list[Field]:
    """A column whose own cells do not show its decimal mark takes that of the other columns."""
    samples = [[split_quantity(cell)[1] for cell in cells.sample] for cells in columns]
    marks = list(map(spelling.proven_marks, samples))
    table_marks: set[DecimalMark] = set().union(*marks)
    fields = []
    for index, (name, cells, sample) in enumerate(zip(names, columns, samples, strict=True)):
        if not name and not sample:
            continue
        proven = marks[index] or table_marks
        mark = decimal or (next(iter(proven)) if len(proven) == 1 else None)
        fields.append(field := Field(name or str(index + 1), index + 1, bool(name), cells, mark))
        if (
            decimal
            or marks[index]
            or not (doubt := next(filter(spelling.is_ambiguous, sample), ""))
        ):
            continue
        if mark and (value := readings(doubt)[mark]) == max(readings(doubt).values(), key=abs):
            notes.append(
                f"Read {doubt} in {field} as {value:g}, since other columns have a decimal "
                f"{mark}; --decimal changes that."
            )
        elif not mark and separator == ";" and any(cell.isdigit() for cell in sample):
            raise InputError(f"{shown(doubt)} in {field} {spelling.ASK_FOR_DECIMAL}")
    return fields
