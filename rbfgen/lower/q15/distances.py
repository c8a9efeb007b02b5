"""The forms of the squared distance in q15, where most words hold two numbers."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rbfgen.arrays import Array, Floats, Ints
from rbfgen.lower.fixed.distances import Isotropic, PerAxis, RoundedCenters
from rbfgen.lower.layer import AxisLoop, TileRows

if TYPE_CHECKING:
    from rbfgen.lower.fixed.format import FixedFormat


def pairs(halves: Array) -> Array:
    """Neighbours along the last axis, two to a word, with the first in the lower half."""
    padding = [(0, 0)] * (halves.ndim - 1) + [(0, halves.shape[-1] % 2)]
    halves = np.pad(halves, padding) & 0xFFFF
    return np.asarray(halves[..., 0::2] | halves[..., 1::2] << 16)


@dataclass(frozen=True)
class Q15Expanded(Isotropic):
    """|z| ** 2 / 2 + |c| ** 2 / 2 - z . c. Both halves round up, so it is never below 0.

    The C stores -c, and the lower half of a word must not be negative. So every other axis has
    its origin at the last centre.
    """

    form = "expanded"
    divisor = 2
    gained_unit = 2.0**26  # leaves 32 octaves in a distance's 31 bits

    @staticmethod
    def origin(centers: Floats) -> Floats:
        origin = Isotropic.origin(centers)
        origin[::2] = centers.max(axis=0)[::2]
        return origin

    @staticmethod
    def storable(centers: Floats) -> Floats:
        return np.where(np.arange(centers.shape[1]) % 2, centers, np.minimum(centers, 0))

    @staticmethod
    def split_bits(needed: int) -> tuple[int, int]:
        clamp_bits = min(18, 31 - needed)
        return clamp_bits, 31 - clamp_bits

    def squares(self, z: Ints) -> Ints:
        return np.asarray(_half_norms(z)[:, None] + _half_norms(self.centers) - z @ self.centers.T)

    def rows(self) -> list[TileRows]:
        axes = "for every two axes a row of negated coordinates, the first in the lower half"
        rows = [
            TileRows(
                "norms", "a row of halved squared lengths", _half_norms(self.centers)[:, None]
            ),
            TileRows("axes", axes, pairs(-self.centers)),
        ]
        if self.gains is not None:
            words = (self.gains.shifts | self.gains.gains << 8)[:, None]
            rows.append(TileRows("gains", "a row of shifts (lowest byte) and gains", words))
        return rows

    @property
    def axis_loop(self) -> AxisLoop:
        return AxisLoop((self.n_axes + 1) // 2, 1, 64)


def _half_norms(points: Ints) -> Ints:
    return np.asarray(np.square(points).sum(axis=1) + 1 >> 1)


@dataclass(frozen=True)
class Q15PerAxis(PerAxis):
    """Bits 31:16 of a word are the offset, held in `centers`, and bits 15:0 the inverse width.

    The word is added unmasked, which adds the inverse width once more: hence z + 1.
    """

    max_shift = 31

    @staticmethod
    def axis_gain(format: "FixedFormat", half: Floats, reach: Floats) -> Floats:
        return format.axis_limit / half

    @staticmethod
    def round_centers(
        format: "FixedFormat", centers: Floats, slope: Floats, box: Floats
    ) -> RoundedCenters:
        # floor(y) is y - 0.5, give or take 0.5. The offset's own rounding is known exactly.
        exact = 0.5 - (centers + 1) * slope
        offsets = np.rint(exact)
        format.prove(np.abs(offsets).max() <= format.max_center)
        farthest = np.abs((box[:, None] + 1) * slope + offsets).max(axis=0) + 1
        return RoundedCenters(offsets, centers, 0.5 + np.abs(offsets - exact), farthest)

    def term(self, z: Ints, axis: int) -> Ints:
        return (z + 1) * self.inverse_widths[:, axis] + (self.centers[:, axis] << 16) >> 16

    def rows(self) -> list[TileRows]:
        axes = "for each axis a row of offsets (upper half) and inverse widths (lower half)"
        rows = [TileRows("axes", axes, self.centers << 16 | self.inverse_widths)]
        if self.shifts is not None:
            rows.append(TileRows("shifts", "a row of shifts", self.shifts[:, None]))
        return rows

    @property
    def axis_loop(self) -> AxisLoop:
        return AxisLoop(self.n_axes, 2, 80)
