"""Centres and widths as integers, with every distance proven to fit its word.

The two kinds of form here hold what q15 and q31 do alike. Each format's own distances.py has its
arithmetic and its rows. Nothing in a reference wraps or packs, so the C agrees with it only if
lowering has ruled out overflow.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from rbfgen.arrays import Floats, Ints
from rbfgen.errors import CheckFailed
from rbfgen.lower.choices import Choices
from rbfgen.lower.fixed.bound import Deviation
from rbfgen.lower.fixed.inputs import Axes, LayerProblem
from rbfgen.lower.geometry import Geometry
from rbfgen.lower.layer import ChipLayer, Distances
from rbfgen.portable import log2, matmul

if TYPE_CHECKING:
    from rbfgen.lower.fixed.format import FixedFormat

FILL = 0.98  # of a word; the rest is for rounding, and the final integers are proved to fit
_SPARE_BITS = 2  # of a squared distance, for packed models: their widths may be half as large


class Quantised(NamedTuple):
    """Along each axis, the chip computes (z - center) * inverse_width, give or take `rounding`."""

    axes: Axes
    distances: Distances
    centers: Floats  # in the chip's z
    inverse_widths: Floats  # from the chip's z to the root of t
    rounding: Floats
    t_error: Floats


@dataclass(frozen=True)
class FixedDistances(Distances):
    @classmethod
    @abstractmethod
    def quantise(cls, problem: LayerProblem) -> Quantised: ...


class Gains(NamedTuple):
    """Each centre's own width, applied as min(t >> shift, 2 ** clamp_bits - 1) * gain."""

    shifts: Ints
    clamp_bits: int
    gains: Ints

    def __call__(self, t: Ints) -> Ints:
        return np.asarray(np.minimum(t >> self.shifts, (1 << self.clamp_bits) - 1) * self.gains)


@dataclass(frozen=True)
class Isotropic(FixedDistances):
    """Centres whose width is the same along every axis."""

    divisor: ClassVar[int]  # the chip computes the squared distance over this
    gained_unit: ClassVar[float]  # the unit of t after a gain

    gains: Gains | None  # None if the scaling of z holds the only width

    @staticmethod
    def origin(centers: Floats) -> Floats:
        return np.asarray((centers.min(axis=0) + centers.max(axis=0)) / 2)

    @staticmethod
    def storable(centers: Floats) -> Floats:
        """Rounded centres, moved by any rounding that their stored form cannot take."""
        return centers

    @staticmethod
    @abstractmethod
    def split_bits(needed: int) -> tuple[int, int]:
        """The bits of a clamped distance and of a gain, when a gain needs at least so many."""

    @abstractmethod
    def squares(self, z: Ints) -> Ints:
        """Before any gain."""

    def __call__(self, z: Ints) -> Ints:
        return self.squares(z) if self.gains is None else self.gains(self.squares(z))

    @classmethod
    def quantise(cls, problem: LayerProblem) -> Quantised:
        format, geometry, choices = problem.format, problem.geometry, problem.choices
        centers, origin = geometry.centers, cls.origin(geometry.centers)
        reach = np.abs(np.array(geometry.box) - origin).max(axis=0)
        longest = max(np.square(geometry.farthest).sum(axis=1).max(), matmul(reach, reach))
        gain = FILL * min(
            format.axis_limit / reach.max(),
            format.max_center / max(np.abs(centers - origin).max(), 1e-9 * reach.max()),
            math.sqrt(format.max_distance * cls.divisor / longest),
        )
        inverse_width = geometry.inverse_widths[0, 0]
        shared = geometry.layout == "shared" and inverse_width > 0
        if shared:  # lower the gain until the unit is a power of two
            max_bits = math.floor(math.log2((gain / inverse_width) ** 2 / cls.divisor))
            unit = 2.0 ** _fraction_bits(problem, max_bits)
            gain = inverse_width * math.sqrt(unit * cls.divisor)
        axes = problem.axes(np.full(geometry.n_axes, gain), origin)
        gain = float(np.abs(axes.gain).max()) if axes.projection else gain

        rounded = cls.storable(np.rint(centers * axes.gain + axes.shift))
        box = problem.box(axes)
        farthest = np.maximum(np.abs(rounded - box[0]), np.abs(rounded - box[1]))
        longest = max(np.square(farthest).sum(axis=1).max(), np.square(box).max(axis=0).sum())
        format.prove(
            np.abs(rounded).max() <= format.max_center,
            longest / cls.divisor + 2 < format.max_distance,
        )

        t_per_step = np.square(geometry.inverse_widths[:, 0] / gain) * cls.divisor
        t_per_step = np.broadcast_to(t_per_step, len(centers))
        if shared:  # a projection may have lowered the gain by whole octaves
            unit, gains = 2.0 ** round(-math.log2(t_per_step[0])), None
            t_per_step = t_error = np.full(len(centers), 1 / unit)
        else:
            unit, gains = cls.gained_unit, cls._gains(format, t_per_step, choices)
            t_per_step = gains.gains / 2.0**gains.shifts / unit
            t_error = gains.gains * (1 + 2.0**-gains.shifts) / unit
        distances = cls(rounded.astype(np.int64), unit, gains)
        inverse_widths = np.sqrt(t_per_step / cls.divisor)[:, None]
        return Quantised(axes, distances, rounded, inverse_widths, np.zeros((1, 1)), t_error)

    @classmethod
    def _gains(cls, format: "FixedFormat", t_per_step: Floats, choices: Choices) -> Gains:
        """A clamped distance still comes out past the cut-off."""
        exact = t_per_step * cls.gained_unit
        needed = max(0, math.ceil(math.log2(max(exact.max(), 1.0) * 1.001)))
        allowed = choices.decide("gain_bits", needed + choices.spare(_SPARE_BITS))
        clamp_bits, gain_bits = cls.split_bits(allowed)
        format.prove(needed <= gain_bits, clamp_bits >= 10)
        with np.errstate(divide="ignore"):
            shifts = np.clip(gain_bits - np.floor(log2(exact)) - 1, 0, 2 * format.bits - 1)
        gains = np.minimum(np.rint(exact * 2**shifts), 2**gain_bits - 1)
        return Gains(shifts.astype(np.int64), clamp_bits, gains.astype(np.int64))


class RoundedCenters(NamedTuple):
    stored: Floats
    places: Floats  # in the chip's z
    rounding: Floats  # of each axis's term, in its own steps
    farthest: Floats  # the greatest size of that term


@dataclass(frozen=True)
class PerAxis(FixedDistances):
    """Centres with a width for each axis."""

    form = "per_axis"
    max_shift: ClassVar[int]  # of a centre's finished distance, which may have a finer unit

    inverse_widths: Ints
    shifts: Ints | None

    @staticmethod
    @abstractmethod
    def axis_gain(format: "FixedFormat", half: Floats, reach: Floats) -> Floats:
        """For axes that go `half` from their origin, with centres up to `reach` from it."""

    @staticmethod
    @abstractmethod
    def round_centers(
        format: "FixedFormat", centers: Floats, slope: Floats, box: Floats
    ) -> RoundedCenters:
        """An axis's term is (z - center) * slope, for a z within `box`."""

    @abstractmethod
    def term(self, z: Ints, axis: int) -> Ints:
        """Before it is squared."""

    def __call__(self, z: Ints) -> Ints:
        t = np.zeros((len(z), len(self.centers)), np.int64)
        for axis in range(self.n_axes):
            t += np.square(self.term(z[:, axis, None], axis))
        return t if self.shifts is None else np.asarray(t >> self.shifts)

    @classmethod
    def quantise(cls, problem: LayerProblem) -> Quantised:
        format, geometry = problem.format, problem.geometry
        low, high = geometry.box
        origin, half = (low + high) / 2, (high - low) / 2
        reach = np.abs(geometry.centers - origin).max(axis=0)
        axes = problem.axes(cls.axis_gain(format, half, reach), origin)
        inverse_widths = geometry.inverse_widths / np.abs(axes.gain)

        # The steps in one width, as many as each centre's own numbers leave room for.
        word = 2.0 ** (format.bits - 1)
        crowding = np.maximum.reduce([
            inverse_widths.max(axis=1) * 2,
            (geometry.farthest * geometry.inverse_widths).max(axis=1) / word,
            np.sqrt(geometry.t_max / format.max_distance),
        ])  # fmt: skip
        exponents = np.floor(2 * log2(FILL / np.maximum(crowding, 1e-30)))
        exponents = np.minimum(exponents, format.fraction_bits[-1])
        least = _fraction_bits(problem, int(exponents.min()))
        has_shifts = cls.max_shift > 0 and bool(np.ptp(exponents))
        has_shifts &= 2 ** (least / 2) < problem.enough_steps
        has_shifts = problem.choices.decide("center_shifts", has_shifts)
        exponents = np.minimum(exponents, least + cls.max_shift * has_shifts)
        steps = np.sqrt(2**exponents)[:, None]
        whole_widths = np.rint(inverse_widths * steps * 2.0**format.bits)
        slope = whole_widths / 2.0**format.bits

        centers = geometry.centers * axes.gain + axes.shift
        rounded = cls.round_centers(format, centers, slope, problem.box(axes))
        format.prove(
            whole_widths.max() < word,
            rounded.farthest.max() < word,
            np.square(rounded.farthest).sum(axis=1).max() < format.max_distance,
        )
        shifts = (exponents - least).astype(np.int64) if has_shifts else None
        stored = rounded.stored.astype(np.int64)
        distances = cls(stored, 2.0**least, whole_widths.astype(np.int64), shifts)
        t_error = np.full(len(centers), 2.0**-least)
        return Quantised(
            axes, distances, rounded.places, slope / steps, rounded.rounding / steps, t_error
        )


def _fraction_bits(problem: LayerProblem, max_bits: int) -> int:
    """Of t, which the code's shifts hold. With more than `max_bits`, a distance could overflow."""
    choices, limit = problem.choices, problem.format.fraction_bits[-1]
    bits = choices.decide("fraction_bits", min(max_bits - choices.spare(_SPARE_BITS), limit))
    if bits > max_bits:
        raise CheckFailed(
            "its centres are too narrow, or its ranges too wide, for the shifts that were "
            f"compiled: a distance would overflow by {bits - max_bits} bits."
        )
    return bits


def fixed_layer(
    format: "FixedFormat",
    geometry: Geometry,
    scales: Floats,
    choices: Choices,
    enough_steps: float = math.inf,
) -> tuple[ChipLayer, Deviation, Floats]:
    """The layer, its deviation, and the error of each axis in the chip's units."""
    used_scales = scales[geometry.slots] if len(geometry.slots) else np.ones(1)
    form = format.per_axis if geometry.layout == "per_input" else format.isotropic
    found = form.quantise(LayerProblem(format, geometry, used_scales, choices, enough_steps))
    format.prove(found.distances.unit >= 2.0 ** format.fraction_bits[0])
    axes, inverse_widths = found.axes, found.inverse_widths

    exact_centers = geometry.centers * axes.gain + axes.shift
    error = inverse_widths * (axes.error + np.abs(found.centers - exact_centers)) + found.rounding
    # A wrong width counts as a relative error where the axis reaches past one width.
    wrong = np.abs(inverse_widths * np.abs(axes.gain) - geometry.inverse_widths) * geometry.farthest
    reach = geometry.farthest * geometry.inverse_widths
    relative = np.where(reach > 1, wrong / np.maximum(reach, 1), 0).max(axis=1)
    absolute = np.linalg.norm(error + np.where(reach > 1, 0, wrong), axis=1)
    format.prove(relative.max() <= 0.25)
    layer = ChipLayer(
        format, geometry, axes.inputs, axes.projection, found.distances, axes.gain, axes.shift
    )
    return layer, Deviation(relative, absolute, found.t_error), axes.error
