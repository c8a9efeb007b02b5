"""16-bit numbers with 32-bit sums."""

import math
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
from rbfgen.lower.q15.distances import Q15Expanded, Q15PerAxis, pairs
from rbfgen.lower.q15.exponential import (
    MAX_AMPLITUDE,
    Q15Exponential,
    index_bits_for,
    q15_exponential,
)
from rbfgen.portable import matmul
from rbfgen.targets import HAS_DSP, HAS_THUMB1, InstructionSet, Target

_UNSHIFTED_BITS = 18  # a longer input would leave its gain too few bits
_TABLE_ERROR = 5e-4  # of an output's range, were every entry wrong the same way


@dataclass(frozen=True)
class Q15Inputs(IntegerInputs):
    """x = ((input - low >> shift) * gain + bias) >> 16"""

    word_type = "uint32_t"
    max_gain = 2.0**32 - 1

    def scaled(self, held: Array) -> Array:
        above = held - self.limits[:, 0] >> (0 if self.shift is None else self.shift)
        return np.asarray((above * self.gain + self.bias) >> 16)

    @staticmethod
    def shifts_for(spans: Ints, choices: Choices) -> tuple[Ints | None, Floats]:
        shift = np.maximum(np.frexp(spans)[1] - _UNSHIFTED_BITS, 0).astype(np.int64)
        if choices.decide("input_shifts", bool(shift.any())):
            return shift, 2.0 ** (-16.0 - shift)
        return None, np.full(len(spans), 2.0**-16)

    @staticmethod
    def biases_for(at_low: Floats, gain: Floats, shift: Ints | None) -> tuple[Floats, Floats]:
        # Half of the most that the shift takes from the product.
        dropped = gain * (0.0 if shift is None else 1 - 2.0**-shift) / 2
        return np.rint(at_low * 2**16 + dropped), 0.5 + (dropped + 1) / 2**16

    @staticmethod
    def projected_share(count: int) -> float:
        return 1 / math.sqrt(count)


class Q15(FixedFormat):
    name = "q15"
    word_type = total_type = "uint32_t"
    kernels: ClassVar[Mapping[InstructionSet, str]] = {
        "helium": "defined(__ARM_FEATURE_MVE)",
        "dsp": HAS_DSP,
        # At -Os this kernel names r10, which position-independent code may have reserved.
        "thumb1": f"{HAS_THUMB1} && \\\n    !(defined(__OPTIMIZE_SIZE__) && defined(__PIC__))",
        "scalar32": "defined(__ARM_ARCH_PROFILE) || defined(__riscv)",
    }
    finer = "Use --precision q31 or auto"
    alternatives = "q31 or float32"
    weights_per_word = 2

    bits = 16
    axis_limit, max_axis, max_center = 32_000.0, 2.0**15, 2.0**15 - 1
    max_weight = 2.0**15
    fraction_bits = range(6, 31)
    min_steps = 2**14
    skipping_error = 4e-4
    lanes = (1, 2, 3, 4)

    inputs, isotropic, per_axis = Q15Inputs, Q15Expanded, Q15PerAxis

    def exponential(
        self, unit: float, boxes: Partition, sizes: Floats, choices: Choices
    ) -> Q15Exponential:
        # Values and weights share a sum's 32 bits; the more centres add up, the fewer each has.
        totals = np.maximum(matmul(boxes.peak, sizes).max(axis=0), 1e-30)
        typical = sizes.sum(axis=0) / np.maximum(np.count_nonzero(sizes, axis=0), 1)
        balanced = np.sqrt(2.0**33 * typical / totals)
        spare = 2.0**17 * sizes.max(axis=0) / totals  # what 16-bit weights leave unused
        wanted = np.maximum(balanced, spare)[sizes.any(axis=0)].min(initial=math.inf)
        amplitude = choices.decide("amplitude", float(np.clip(wanted, 2**10, MAX_AMPLITUDE)))
        # A packed model's weights may add up to four times as much.
        allowed = _TABLE_ERROR / totals.max() / (1 + choices.spare(3))
        index_bits = choices.decide("index_bits", index_bits_for(allowed))
        return q15_exponential(unit, amplitude, index_bits)

    def tile_cost(self, distances: Distances, n_weights: int) -> TileCost:
        loop = distances.axis_loop
        rows = loop.turns + ("norms" in distances.first_rows)
        return TileCost(
            per_center=rows * (2 + loop.steps) + 12,  # the basis takes 12
            per_tile=3 * rows + 6 + 4 * n_weights,
            per_pair=3 * n_weights,
            code_bytes=300,
            lane_bytes=60,
            center_bytes=4 * rows + 2 * n_weights,
            thrift=0.25,
        )

    def tuned_kernels(self, target: Target, distances: Distances) -> list[InstructionSet]:
        # Measured on an M0+: for so little work, its assembly gains under 5 % over plain C.
        is_tiny = distances.n_axes == 1 and len(distances.centers) <= 8
        kernels = super().tuned_kernels(target, distances)
        return [name for name in kernels if not (is_tiny and name == "thumb1")]

    def weight_words(self, by_lane: Array) -> Array:
        return pairs(by_lane)

    def weight_steps(self, lanes: int) -> int:
        return 3 + (lanes + 1) // 2

    def slowdown(self, target: Target) -> int:
        return 2 if target.word_bits == 32 else 100
