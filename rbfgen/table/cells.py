"""The text of one column, packed so that a large table takes little more room than its file."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rbfgen.arrays import Array

JOINER = "\x1f"  # str.strip takes it for white space
_SAMPLED_BATCHES = 16
_SAMPLED_CELLS = 500


def pack(cells: list[str]) -> str:
    batch = JOINER.join(cells)
    if batch.count(JOINER) >= len(cells):
        return JOINER.join(cell.replace(JOINER, " ") for cell in cells)
    return batch


def _unpack(batch: str) -> list[str]:
    return list(map(str.strip, batch.split(JOINER)))


@dataclass(frozen=True, eq=False)
class Cells:
    batches: list[str]  # each from `pack`

    @cached_property
    def texts(self) -> Array:
        text = np.dtypes.StringDType()
        return np.concatenate([np.array(_unpack(batch), text) for batch in self.batches])

    @cached_property
    def sample(self) -> list[str]:
        """Cells that hold something, from all over the column."""
        batches = [batch for batch in self.batches if batch and not batch.isspace()]
        chosen = batches[:: len(batches) // _SAMPLED_BATCHES + 1]
        cells = [cell for batch in chosen for cell in _unpack(batch) if cell]
        return cells[:: len(cells) // _SAMPLED_CELLS + 1]
