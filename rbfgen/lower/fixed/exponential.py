"""The Gaussian in integers: a table of 2 ** -t over one octave, and a shift for whole octaves."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from rbfgen.arrays import Ints
from rbfgen.lower.centers import Activation
from rbfgen.lower.tables import ConstTable, numbers


@dataclass(frozen=True)
class Exponential(Activation):
    """amplitude * 2 ** -t, where t is distance >> drop."""

    method = "lut"
    fraction_bits: ClassVar[int]  # of t
    octaves: ClassVar[int]  # from this t on, the value is 0
    entry_type: ClassVar[str]
    entry_meaning: ClassVar[str]

    drop: int
    index_bits: int
    table: Ints
    amplitude: float
    error: float  # relative, before the result is rounded down to a whole number

    @property
    def rest_bits(self) -> int:
        return self.fraction_bits - self.index_bits

    @abstractmethod
    def interpolate(self, entry: Ints, t: Ints) -> Ints:
        """The value within the first octave, from the entry that t lies after."""

    def __call__(self, t: Ints) -> Ints:
        near = np.minimum(t, (self.octaves << self.fraction_bits + self.drop) - 1)
        t = near >> self.drop if self.drop >= 0 else near << -self.drop
        entry = self.table[t >> self.rest_bits & (1 << self.index_bits) - 1]
        return np.asarray(self.interpolate(entry, t) >> (t >> self.fraction_bits))

    def tables(self) -> list[ConstTable]:
        purpose, c_type = f"2^-t over one octave, scaled. {self.entry_meaning}", self.entry_type
        return [numbers("exp_table", purpose, c_type, self.table, is_parameter=False, packed=True)]
