"""The forms of the squared distance in q31, which add up in 64 bits."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rbfgen.arrays import Floats, Ints
from rbfgen.lower.fixed.distances import FILL, Isotropic, PerAxis, RoundedCenters
from rbfgen.lower.layer import AxisLoop, TileRows

if TYPE_CHECKING:
    from rbfgen.lower.fixed.format import FixedFormat


@dataclass(frozen=True)
class Q31Difference(Isotropic):
    """sum of (z - center) ** 2"""

    form = "difference"
    divisor = 1
    gained_unit = 2.0**56  # leaves 64 octaves in the product of two numbers of 31 bits

    @staticmethod
    def split_bits(needed: int) -> tuple[int, int]:
        return 31, 31

    def squares(self, z: Ints) -> Ints:
        t = np.zeros((len(z), len(self.centers)), np.int64)
        for axis, centers in enumerate(self.centers.T):
            t += np.square(z[:, axis, None] - centers)
        return t

    def rows(self) -> list[TileRows]:
        rows = [TileRows("axes", "for each axis a row of coordinates", self.centers)]
        if self.gains is not None:
            words = np.column_stack([self.gains.shifts, self.gains.gains])
            rows.append(TileRows("gains", "a row of shifts and one of gains", words))
        return rows

    @property
    def axis_loop(self) -> AxisLoop:
        return AxisLoop(self.n_axes, 3, 40)


@dataclass(frozen=True)
class Q31PerAxis(PerAxis):
    """sum of ((z - center) * inverse_width >> 32) ** 2"""

    max_shift = 0

    @staticmethod
    def axis_gain(format: "FixedFormat", half: Floats, reach: Floats) -> Floats:
        for_centers = FILL * format.max_center / np.maximum(reach, half)
        return np.asarray(np.minimum(format.axis_limit / half, for_centers))

    @staticmethod
    def round_centers(
        format: "FixedFormat", centers: Floats, slope: Floats, box: Floats
    ) -> RoundedCenters:
        rounded = np.rint(centers)
        format.prove(np.abs(rounded).max() <= format.max_center)
        farthest = np.abs(box[:, None] - rounded).max(axis=0) * slope + 1
        return RoundedCenters(rounded, rounded, np.ones((1, 1)), farthest)

    def term(self, z: Ints, axis: int) -> Ints:
        return (z - self.centers[:, axis]) * self.inverse_widths[:, axis] >> 32

    def rows(self) -> list[TileRows]:
        words = np.dstack([self.centers, self.inverse_widths]).reshape(len(self.centers), -1)
        meaning = "for each axis a row of coordinates and one of inverse widths"
        return [TileRows("axes", meaning, words)]

    @property
    def axis_loop(self) -> AxisLoop:
        return AxisLoop(self.n_axes, 6, 40)
