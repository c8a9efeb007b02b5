"""From raw inputs to integer axes."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from rbfgen.arrays import Array, Floats, Ints
from rbfgen.lower.choices import Choices
from rbfgen.lower.curves.inputs import curved_floats, curved_integers
from rbfgen.lower.fixed.scales import whole_limits
from rbfgen.lower.geometry import Geometry
from rbfgen.lower.interface import to_float32
from rbfgen.lower.layer import Projection
from rbfgen.lower.ports import FloatInputs, InputStage
from rbfgen.lower.tables import ConstTable, TableField
from rbfgen.portable import log2, matmul

if TYPE_CHECKING:
    from rbfgen.lower.fixed.format import FixedFormat


@dataclass(frozen=True)
class IntegerInputs(InputStage):
    """x is a straight line in input - low, made of a shift, a gain and a bias."""

    word_type: ClassVar[str]  # of the gain and the bias
    max_gain: ClassVar[float]

    shift: Ints | None  # None if the C has no such step
    gain: Ints
    bias: Ints

    @staticmethod
    @abstractmethod
    def shifts_for(spans: Ints, choices: Choices) -> tuple[Ints | None, Floats]:
        """Each input's shift, and the slope of x that a gain of 1 then gives."""

    @staticmethod
    @abstractmethod
    def biases_for(at_low: Floats, gain: Floats, shift: Ints | None) -> tuple[Floats, Floats]:
        """The bias that gives this x at the low limit, and the most that x can then be off."""

    @staticmethod
    @abstractmethod
    def projected_share(count: int) -> float:
        """The share of the axis limit that x may take, if `count` inputs feed a projection."""

    def table(self, names: Sequence[str]) -> ConstTable:
        fields = [] if self.shift is None else [TableField("shift", "uint32_t", self.shift)]
        fields.append(TableField("gain", self.word_type, self.gain))
        fields.append(TableField("bias", self.word_type, self.bias, packed=True))
        return integer_inputs_table(self, names, fields)


def integer_inputs_table(
    stage: InputStage, names: Sequence[str], scaling: Sequence[TableField]
) -> ConstTable:
    low, high = stage.limits.T
    # A slot beside its row is cheaper to load than one from a table of its own.
    fields = [TableField("slot", "uint32_t", stage.slots)] if stage.skips_inputs else []
    fields += [TableField("low", "int32_t", low), TableField("span", "uint32_t", high - low)]
    remarks = [
        f'"{name}": {first} to {last}' for name, first, last in zip(names, low, high, strict=True)
    ]
    purpose = "The accepted range and the scaling of each integer input that is used."
    return ConstTable("inputs_fixed", purpose, fields=[*fields, *scaling], remarks=remarks)


@dataclass(frozen=True)
class TruncatedInputs(FloatInputs):
    """The float functions reach the same line by truncating, and then adding a bias."""

    bias: Ints

    @property
    def x_type(self) -> type:
        return np.int64

    def scaled(self, held: Array) -> Array:
        return np.asarray(super().scaled(held).astype(np.int64) + self.bias)

    def fields(self) -> list[TableField]:
        return [*super().fields(), TableField("bias", "int32_t", self.bias)]


@dataclass(frozen=True)
class FixedProjection(Projection):
    dropped_bits: int

    def __call__(self, x: Array) -> Array:
        return np.asarray((x @ self.matrix + self.start) >> self.dropped_bits)


@dataclass(frozen=True)
class Axes:
    """The chip's z is the geometry's z * gain + shift, give or take `error`."""

    inputs: tuple[InputStage, InputStage]  # of the float port, and of the integer one
    projection: Projection | None
    gain: Floats
    shift: Floats
    error: Floats


@dataclass(frozen=True)
class LayerProblem:
    """A layer to quantise."""

    format: "FixedFormat"
    geometry: Geometry
    scales: Floats  # of the used inputs
    choices: Choices
    enough_steps: float  # to a width: with so many, no centre needs a finer unit of its own

    def axes(self, gain: Floats, origin: Floats) -> Axes:
        """Axes close to (z - origin) * gain, which must stay within the format's axis limit."""
        geometry, word = self.geometry, 2.0**self.format.bits
        if geometry.projection is None:
            raw_origin = geometry.offset + origin / geometry.scale
            stages, slope, raw_origin, error = self._read(gain * np.abs(geometry.scale), raw_origin)
            gain = slope / geometry.scale
            return Axes(stages, None, gain, -geometry.points(raw_origin) * gain, error)

        # The inputs and the matrix share the bits of one product.
        half = np.diff(geometry.hull)[:, 0] / 2
        size = self.format.axis_limit * self.format.inputs.projected_share(len(half))
        stages, slope, middle, input_error = self._read(size / half, geometry.hull.mean(axis=1))
        exact = (geometry.scale / slope)[:, None] * geometry.projection * gain * word
        # A coefficient must fit int32_t.
        shrink = 2.0 ** -np.ceil(log2(max(1.0, np.abs(exact).max() / (0.99 * 2**31))))
        exact, gain = exact * shrink, gain * shrink
        matrix = np.rint(exact)
        start = np.rint(((geometry.points(middle) - origin) * gain + 0.5) * word)
        largest = np.abs(geometry.hull - middle[:, None]).max(axis=1) * slope
        carried = matmul(input_error, np.abs(matrix)) + matmul(largest, np.abs(matrix - exact))
        projection = FixedProjection(
            matrix.astype(np.int64), start.astype(np.int64), self.format.bits
        )
        return Axes(stages, projection, gain, -origin * gain, 0.51 + carried / word)

    def box(self, axes: Axes) -> Floats:
        """The least and greatest integer z."""
        ends = np.sort(np.array(self.geometry.box) * axes.gain + axes.shift, axis=0)
        box = np.array([np.floor(ends[0] - axes.error), np.ceil(ends[1] + axes.error)])
        self.format.prove(np.abs(box).max() < self.format.max_axis)
        return box

    def _read(
        self, slope: Floats, origin: Floats
    ) -> tuple[tuple[InputStage, InputStage], Floats, Floats, Floats]:
        """As `_line`, with each input that has a curve passed through it first."""
        geometry, choices, n_plain = self.geometry, self.choices, self.geometry.n_plain
        (floats, integers), *line = self._line(slope[:n_plain], origin[:n_plain])
        if not geometry.curves:
            return (floats, integers), line[0], line[1], line[2]
        curved = (
            curved_floats(floats, geometry, slope, origin, choices),
            curved_integers(
                integers,
                geometry,
                slope,
                origin,
                choices,
                limits=whole_limits(geometry.limits, self.scales),
                scales=self.scales,
                bits=self.format.bits,
            ),
        )
        error = np.maximum(curved[0].curves.errors + 1, curved[1].curves.errors)  # truncating: 1
        slope, origin, error = map(np.append, line, (slope[n_plain:], origin[n_plain:], error))
        return curved, slope, origin, error

    def _line(
        self, slope: Floats, origin: Floats
    ) -> tuple[tuple[TruncatedInputs, IntegerInputs], Floats, Floats, Floats]:
        """Stages for x = (raw - origin) * slope, the slope and origin they have, and the error."""
        plain, kind = slice(len(slope)), self.format.inputs
        raw_limits, scales = self.geometry.limits[plain], self.scales[plain]
        limits = whole_limits(raw_limits, scales)
        low, span = limits[:, 0], np.maximum(limits[:, 1] - limits[:, 0], 1)
        shift, per_gain = kind.shifts_for(span, self.choices)
        # Rounding down keeps x in its range. An input of next to no effect may get no gain.
        gain = np.floor(np.minimum(slope / scales / per_gain, kind.max_gain))
        slope = np.where(gain > 0, gain * per_gain * scales, slope)
        lost = np.where(gain > 0, 0, slope * span / scales)

        # Move the origin so that the float functions round to nearest by truncating.
        float_limits, float_scale = to_float32(raw_limits), to_float32(slope)
        float_low = float_limits[:, 0].astype(np.float64)
        float_bias = np.rint((float_low - origin) * slope + 0.5)
        origin = float_low - (float_bias - 0.5) / slope
        float_span = (float_limits[:, 1] - float_low) * slope
        float_error = 0.5 + float_span * (np.abs(float_scale / slope - 1) + 2.01 * 2.0**-24)
        bias, error = kind.biases_for((low / scales - origin) * slope + 0.5, gain, shift)

        slots = self.geometry.slots[plain]
        count = len(slots)
        floats = TruncatedInputs(
            slots,
            float_limits[:count],
            float_limits[:, 0],
            float_scale,
            float_bias.astype(np.int64),
        )
        integers = kind(slots, limits[:count], shift, gain.astype(np.int64), bias.astype(np.int64))
        return (floats, integers), slope, origin, np.maximum(error + lost, float_error)
