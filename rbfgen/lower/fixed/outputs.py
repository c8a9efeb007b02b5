"""From integer sums to each port's outputs."""

from dataclasses import dataclass

import numpy as np

from rbfgen.arrays import Array, Ints
from rbfgen.lower.ports import OutputStage
from rbfgen.lower.tables import TableField


@dataclass(frozen=True)
class FloatOutputs(OutputStage):
    """sum * step + offset"""

    step: Array
    offset: Array

    def __call__(self, sums: Array) -> Array:
        return np.asarray(sums.astype(np.float32) * self.step + self.offset)

    def fields(self) -> list[TableField]:
        return [TableField("step", "float", self.step), TableField("offset", "float", self.offset)]


@dataclass(frozen=True)
class IntegerOutputs(OutputStage):
    """(sum >> right << left) + base"""

    right: Ints
    left: Ints
    base: Ints
    shifts_left: bool  # whether the C has that step

    def __call__(self, sums: Array) -> Array:
        return np.asarray((sums >> self.right << self.left) + self.base)

    def fields(self) -> list[TableField]:
        left = [TableField("left", "uint32_t", self.left)] if self.shifts_left else []
        base = TableField("base", "uint32_t", self.base, packed=bool((self.base < 0).any()))
        return [TableField("right", "uint32_t", self.right), *left, base]
