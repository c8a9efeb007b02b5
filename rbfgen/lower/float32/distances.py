"""The forms of the squared distance in float32. Each takes z from the middle of the centres."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from rbfgen.arrays import Array, Floats
from rbfgen.lower.choices import Choices
from rbfgen.lower.curves.inputs import curved_floats
from rbfgen.lower.geometry import Geometry
from rbfgen.lower.interface import to_float32
from rbfgen.lower.layer import AxisLoop, ChipLayer, Distances, Projection, TileRows
from rbfgen.lower.number_format import NumberFormat
from rbfgen.lower.ports import FloatInputs, InputStage


def ordered_product(left: Array, right: Array) -> Array:
    """left @ right, summed term by term: BLAS would be more exact than the chip."""
    columns = [np.add.accumulate(left * column, axis=1)[:, -1] for column in right.T]
    return np.column_stack(columns).astype(np.float32)


class FloatProjection(Projection):
    def __call__(self, x: Array) -> Array:
        return np.asarray(ordered_product(x, self.matrix) + self.start)


@dataclass(frozen=True)
class FloatDistances(Distances):
    steps: ClassVar[int]  # instructions for each centre and axis

    @classmethod
    @abstractmethod
    def quantise(cls, centers: Floats, inverse_widths: Floats | None, unit: float) -> Self:
        """In the chip's z. There are no inverse widths if the scaling of z holds the only one."""

    @abstractmethod
    def term(self, z: Array, axis: int) -> Array:
        """What a column of z adds to each centre's distance."""

    def first_term(self, z: Array) -> Array:
        return np.zeros((len(z), len(self.centers)), np.float32)

    def __call__(self, z: Array) -> Array:
        t = self.first_term(z)
        for axis in range(self.n_axes):
            t += self.term(z[:, axis, None], axis)
        return t

    @property
    def axis_loop(self) -> AxisLoop:
        return AxisLoop(self.n_axes - 1, self.steps, 150)  # the first axis starts the distance


@dataclass(frozen=True)
class Difference(FloatDistances):
    """gain * sum of (z - center) ** 2"""

    form = "difference"
    steps = 3

    gains: Array | None  # each centre's squared inverse width

    @classmethod
    def quantise(cls, centers: Floats, inverse_widths: Floats | None, unit: float) -> Self:
        return cls(to_float32(centers), unit, _gains(centers, inverse_widths))

    def term(self, z: Array, axis: int) -> Array:
        return np.asarray(np.square(z - self.centers[:, axis]))

    def __call__(self, z: Array) -> Array:
        t = super().__call__(z)
        return t if self.gains is None else np.asarray(t * self.gains)

    def rows(self) -> list[TileRows]:
        return [TileRows("axes", "for each axis a row of coordinates", self.centers), *self._gains]

    @property
    def _gains(self) -> list[TileRows]:
        if self.gains is None:
            return []
        return [TileRows("gains", "a row of squared inverse widths", self.gains[:, None])]


@dataclass(frozen=True)
class Factored(Difference):
    """Of |z - c| ** 2 = |z| ** 2 - 2 z . c + |c| ** 2, the middle term alone.

    An exponent's terms are factors, so the last goes into the weights and the first multiplies
    the finished sums.
    """

    form = "factored"
    steps = 2

    @classmethod
    def quantise(cls, centers: Floats, inverse_widths: Floats | None, unit: float) -> Self:
        return cls(to_float32(-2 * centers), unit, _gains(centers, inverse_widths))

    def term(self, z: Array, axis: int) -> Array:
        return np.asarray(z * self.centers[:, axis])

    def rows(self) -> list[TileRows]:
        meaning = "for each axis a row of coordinates times -2"
        return [TileRows("axes", meaning, self.centers), *self._gains]


@dataclass(frozen=True)
class Expanded(Factored):
    """All three terms, which takes a step fewer for each axis than the difference does."""

    form = "expanded"

    norms: Array

    @classmethod
    def quantise(cls, centers: Floats, inverse_widths: Floats | None, unit: float) -> Self:
        norms = to_float32(np.square(centers).sum(axis=1))
        return cls(to_float32(-2 * centers), unit, _gains(centers, inverse_widths), norms)

    def first_term(self, z: Array) -> Array:
        return np.asarray(np.square(z).sum(axis=1, keepdims=True) + self.norms)

    def rows(self) -> list[TileRows]:
        return [TileRows("norms", "a row of squared lengths", self.norms[:, None]), *super().rows()]

    @property
    def axis_loop(self) -> AxisLoop:
        return super().axis_loop._replace(turns=self.n_axes)


@dataclass(frozen=True)
class FloatPerAxis(FloatDistances):
    """sum of (z * inverse_width + offset) ** 2. `centers` holds the offsets."""

    form = "per_axis"
    steps = 4

    inverse_widths: Array

    @classmethod
    def quantise(cls, centers: Floats, inverse_widths: Floats | None, unit: float) -> Self:
        assert inverse_widths is not None
        rounded = to_float32(inverse_widths)
        return cls(to_float32(-centers * rounded), unit, rounded)

    def term(self, z: Array, axis: int) -> Array:
        return np.asarray(np.square(z * self.inverse_widths[:, axis] + self.centers[:, axis]))

    def rows(self) -> list[TileRows]:
        words = np.dstack([self.inverse_widths, self.centers]).reshape(len(self.centers), -1)
        return [TileRows("axes", "for each axis a row of inverse widths and one of offsets", words)]


def _gains(centers: Floats, inverse_widths: Floats | None) -> Array | None:
    if inverse_widths is None:
        return None
    return np.broadcast_to(to_float32(np.square(inverse_widths[:, 0])), len(centers))


def plainest_form(geometry: Geometry) -> type[FloatDistances]:
    """The form in which nothing cancels."""
    return FloatPerAxis if geometry.layout == "per_input" else Difference


def float_layer(
    format: NumberFormat,
    geometry: Geometry,
    form: type[FloatDistances],
    choices: Choices,
    unit: float = 1.0,
) -> ChipLayer:
    """A layer whose distances are t * unit."""
    shared = geometry.layout == "shared"
    gain = math.sqrt(unit) * (geometry.inverse_widths[0, 0] or 1.0) if shared else 1.0
    origin = np.clip(geometry.centers.mean(axis=0), *geometry.box)
    if geometry.projection is None:
        offset = to_float32(geometry.offset + origin / geometry.scale)
        scale = to_float32(geometry.scale * gain)
        # The centres follow the rounded offset and scale, so that the rounding costs nothing.
        axis_gain, origin, projection = scale / geometry.scale, geometry.points(offset), None
    else:
        offset, scale = (
            to_float32(geometry.curved(geometry.limits.T).mean(axis=0)),
            to_float32(geometry.scale),
        )
        axis_gain = np.full(geometry.n_axes, gain)
        start = (geometry.points(offset) - origin) * gain
        projection = FloatProjection(to_float32(geometry.projection * gain), to_float32(start))
    slots, plain = geometry.slots[: geometry.n_plain], slice(geometry.n_plain)
    limits = to_float32(geometry.limits[: len(slots)])
    inputs: InputStage = FloatInputs(slots, limits, offset[plain], scale[plain])
    if geometry.curves:
        inputs = curved_floats(inputs, geometry, scale.astype(float), offset.astype(float), choices)

    inverse_widths = geometry.inverse_widths * math.sqrt(unit) / gain
    is_in_scale = shared and geometry.inverse_widths[0, 0]
    centers = (geometry.centers - origin) * axis_gain
    distances = form.quantise(centers, None if is_in_scale else inverse_widths, unit)
    return ChipLayer(
        format, geometry, (inputs,), projection, distances, axis_gain, -origin * axis_gain
    )
