"""32-bit numbers with 64-bit sums."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from rbfgen.arrays import Array, Floats, Ints
from rbfgen.lower.choices import Choices
from rbfgen.lower.cost import TileCost
from rbfgen.lower.fixed.bound import Partition
from rbfgen.lower.fixed.format import FixedFormat
from rbfgen.lower.fixed.inputs import IntegerInputs
from rbfgen.lower.layer import Distances
from rbfgen.lower.q31.distances import Q31Difference, Q31PerAxis
from rbfgen.lower.q31.exponential import FRACTION_BITS, Q31Exponential, q31_exponential
from rbfgen.lower.tables import ConstTable, TableField
from rbfgen.targets import HAS_THUMB1, InstructionSet, Target


@dataclass(frozen=True)
class Q31Inputs(IntegerInputs):
    """x = (((input - low << shift) - 2 ** 31) * gain >> 32) + bias"""

    word_type = "int32_t"
    max_gain = 2.0**31 - 1

    def scaled(self, held: Array) -> Array:
        centred = (held - self.limits[:, 0] << self.shift) - 2**31
        return np.asarray((centred * self.gain >> 32) + self.bias)

    @staticmethod
    def shifts_for(spans: Ints, choices: Choices) -> tuple[Ints, Floats]:
        shift = 32 - np.frexp(spans)[1].astype(np.int64)
        return shift, 2.0 ** (shift - 32.0)

    @staticmethod
    def biases_for(at_low: Floats, gain: Floats, shift: Ints | None) -> tuple[Floats, Floats]:
        return np.rint(at_low + gain / 2), np.full(len(gain), 1.01)

    @staticmethod
    def projected_share(count: int) -> float:
        return 1.0


class Q31(FixedFormat):
    name = "q31"
    word_type, total_type = "int32_t", "uint64_t"
    kernels: ClassVar[Mapping[InstructionSet, str]] = {"thumb1": HAS_THUMB1}
    finer = "Use --precision float32"
    alternatives = "float32"

    bits = 32
    axis_limit, max_axis, max_center = 0.97 * 2**29, 2.0**30, 2.0**30
    max_weight = 2.0**30  # so that Armv6-M can add a product's two cross terms in one word
    fraction_bits = range(FRACTION_BITS, 58)
    min_steps = 2**22
    skipping_error = 2e-7
    lanes = (1,)  # one 64-bit distance already takes two registers

    inputs, isotropic, per_axis = Q31Inputs, Q31Difference, Q31PerAxis

    def exponential(
        self, unit: float, boxes: Partition, sizes: Floats, choices: Choices
    ) -> Q31Exponential:
        return q31_exponential(unit)

    def tile_cost(self, distances: Distances, n_weights: int) -> TileCost:
        loop = distances.axis_loop
        return TileCost(
            per_center=loop.turns * loop.steps + 20 + 3 * n_weights,  # the basis takes 20
            per_tile=3,
            per_pair=0,
            code_bytes=300,
            lane_bytes=0,
            center_bytes=4 * (distances.first_rows["weights"] + n_weights),
            thrift=0.25,
        )

    def weight_steps(self, lanes: int) -> int:
        return 20  # where a long product is built from halves

    def slowdown(self, target: Target) -> int:
        return 6 if target.word_bits == 32 else 350

    def start_table(self, name: str, purpose: str, values: Array) -> ConstTable:
        """In halves, as no table holds a number wider than 32 bits."""
        halves = [
            TableField("high", "uint32_t", values >> 32, packed=True),
            TableField("low", "uint32_t", values & 0xFFFFFFFF, packed=True),
        ]
        return ConstTable(name, purpose, fields=halves)
