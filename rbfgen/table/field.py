"""One column of a table, and its cells read as numbers."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.table.cells import JOINER, Cells
from rbfgen.table.options import DecimalMark
from rbfgen.table.spelling import is_missing, is_number, is_time, readings, shown

Kind: TypeAlias = Literal["empty", "number", "switch", "time", "quantity", "text"]

_SWITCHES = {"false": 0.0, "true": 1.0, "off": 0.0, "on": 1.0, "no": 0.0, "yes": 1.0}
# Such as 12.5 V, $3, temp=21.5, or a logger's prefix before the first value.
_QUANTITY = re.compile(r"(?:[<~$€£(]|.*[:=>\]])? ?[-+]?\d[\d., ]*\D{0,8}")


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
    def kind(self) -> Kind:
        sample = self.cells.sample
        if not sample:
            return "empty"
        sample = [cell for cell in sample if not is_missing(cell)]
        if sample and all(cell.lower() in _SWITCHES for cell in sample):
            return "switch"
        if 2 * sum(map(is_time, sample)) > len(sample):
            return "time"
        # Even a few numbers make the words faults to report, not a column to leave out.
        if 10 * sum(map(is_number, sample)) >= len(sample):
            return "number"
        if 2 * sum(bool(_QUANTITY.fullmatch(cell)) for cell in sample) > len(sample):
            return "quantity"
        return "text"

    @cached_property
    def numbers(self) -> Floats:
        """NaN where a cell is missing, or is no finite number."""
        if self.parts:
            return np.concatenate([part.numbers for part in self.parts])
        values = np.concatenate([self._parse_batch(batch) for batch in self.cells.batches])
        values[np.isinf(values)] = np.nan
        return values

    def _parse_batch(self, batch: str) -> Floats:
        # Python reads 1_000 as a number, and 1.234 as if the point could not group thousands.
        if "_" not in batch and not (self.decimal == "comma" and "." in batch):
            cells = (batch.replace(",", ".") if self.decimal == "comma" else batch).split(JOINER)
            with suppress(ValueError):
                return np.fromiter(map(float, cells), np.float64, len(cells))
        cells = batch.split(JOINER)
        values = {cell: self._parse(cell.strip()) for cell in set(cells)}
        return np.array([values[cell] for cell in cells])

    def _parse(self, cell: str) -> float:
        if self.decimal != "comma" and "_" not in cell:
            try:
                return float(cell)
            except ValueError:
                pass
        found = readings(cell)
        if not found:
            return _SWITCHES.get(cell.lower(), np.nan) if self.kind == "switch" else np.nan
        if len(set(found.values())) == 1:
            return next(iter(found.values()))
        if self.decimal is None and "," in cell:
            return np.nan
        return found[self.decimal or "point"]
