"""From one raw input to its position along a table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from rbfgen.arrays import Array, Floats, Ints
from rbfgen.errors import CheckFailed
from rbfgen.lower.fixed.inputs import integer_inputs_table
from rbfgen.lower.fixed.scales import whole_limits
from rbfgen.lower.interface import to_float32
from rbfgen.lower.piecewise.knots import FLOAT, FLOAT_ROUNDING, POSITION_BITS
from rbfgen.lower.ports import InputStage
from rbfgen.lower.tables import ConstTable, TableField

_ONE = 2**POSITION_BITS
_KEPT_BITS = POSITION_BITS - 2  # of an integer input, which leaves room for a gain of at least 1
_HEADROOM = 1 - 2.0**-14  # keeps rounding, and a last knot, below the top of the table


class WholeInput(NamedTuple):
    """position = ((input - low) >> shift) * gain + bias, for an input from low to high."""

    low: int
    high: int
    shift: int
    gain: int
    bias: int


@dataclass(frozen=True)
class Position:
    """position = (raw - origin) * slope"""

    limits: Floats  # the accepted (low, high)
    origin: float
    slope: float
    whole: WholeInput | None  # for the integer functions

    @classmethod
    def of(cls, limits: Floats, scale: float | None, top: float | None = None) -> "Position":
        """Positions that reach nearly to `top`; or with None, to anywhere past a half.

        `scale` is that of the integer input, if there is one. With no `top`, its gain is a shift.
        """
        rounded = to_float32(limits).astype(np.float64)
        low, high = min(limits[0], rounded[0]), max(limits[1], rounded[1])
        span = max(high - low, rounded[1] - rounded[0])
        slope = _HEADROOM * (top or 1.0) / span
        if scale is None:
            return cls(limits, float(low), float(slope), None)
        first, last = whole_limits(limits[None], np.array([scale]))[0].tolist()
        shift = max(0, math.ceil(span * scale).bit_length() - _KEPT_BITS)
        gain = int(slope / scale * _ONE * 2**shift)
        gain = gain if top else 1 << gain.bit_length() - 1
        slope = gain * scale / _ONE / 2**shift
        bias = max(0, math.ceil((first / scale - low) * slope * _ONE - 1e-3))
        origin = min(first / scale - bias / _ONE / slope, low)
        position = cls(limits, float(origin), slope, WholeInput(first, last, shift, gain, bias))
        if position.highest >= (top or 1.0):
            raise CheckFailed(
                f"a C float cannot resolve an input from {low:.9g} to {high:.9g}, which varies "
                "little beside its size: subtract a constant from it and train again."
            )
        return position

    @property
    def highest(self) -> float:
        """No position is above this, whether exact or computed."""
        computed = (to_float32(self.limits[1]) - to_float32(self.origin)) * to_float32(self.slope)
        exact = (max(self.limits[1], float(to_float32(self.limits[1]))) - self.origin) * self.slope
        return max(float(computed), float(exact)) * (1 + 4 * FLOAT_ROUNDING)

    def raw(self, positions: Floats) -> Floats:
        return self.origin + positions / self.slope

    def doubt(self, positions: Floats, bits: int) -> Floats:
        """How far a computed position can be from that of a raw input not yet rounded to float."""
        rounded = FLOAT_ROUNDING * np.abs(self.raw(positions)) + abs(
            float(to_float32(self.origin)) - self.origin
        )
        doubt = rounded * self.slope + 3 * FLOAT_ROUNDING * np.abs(positions)
        if self.whole and self.whole.shift:
            doubt = np.maximum(doubt, self.whole.gain / _ONE)
        return np.asarray(1.01 * doubt + (bits != FLOAT) / _ONE)


@dataclass(frozen=True)
class WholePositions(InputStage):
    """The input stage of the integer functions."""

    template: ClassVar[str] = "table_form"  # the folder whose arithmetic.j2 converts an input

    shift: Ints
    gain: Ints
    bias: Ints

    @classmethod
    def of(cls, slots: Ints, inputs: Sequence[Position]) -> "WholePositions":
        numbers = np.array([each.whole for each in inputs], np.int64)
        return cls(slots, numbers[:, :2], *numbers[:, 2:].T)

    def scaled(self, held: Array) -> Array:
        return np.asarray((held - self.limits[:, 0] >> self.shift) * self.gain + self.bias)

    def table(self, names: Sequence[str]) -> ConstTable:
        steps = {"shift": self.shift, "gain": self.gain, "bias": self.bias}
        fields = [TableField(n, "uint32_t", each) for n, each in steps.items() if np.ptp(each)]
        return integer_inputs_table(self, names, fields)
