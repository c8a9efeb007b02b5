"""Centres and widths as integers, with every distance proven to fit its word."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.errors import CheckFailed
from rbfgen.lower.fixed.inputs import AXIS_LIMIT, Axes, quantise_axes
from rbfgen.lower.fixed.stages import Q31_FRACTION_BITS, FixedInputs
from rbfgen.lower.geometry import Geometry
from rbfgen.lower.stages import Distances, Front
from rbfgen.portable import log2, matmul

_HEADROOM = 0.98  # for rounding; _prove checks the final integers
_DISTANCE_LIMIT = {16: 2.0**31, 32: 2.0**63}
_CENTER_LIMIT = {16: 2.0**15 - 1, 32: 2.0**30}
_MOST_FRACTION_BITS = {16: 30, 32: 57}
_LEAST_FRACTION_BITS = {16: 6, 32: Q31_FRACTION_BITS}


@dataclass(frozen=True)
class Deviation:
    """How far each centre's computed t can be from the exact t = r ** 2.

    It is within `t` of the square of a number that is within r * relative + absolute of r.
    """

    relative: Floats
    absolute: Floats
    t: Floats


@dataclass(frozen=True)
class _Quantised:
    """Along each axis, the chip computes (z - center) * stretch, give or take `rounding`."""

    axes: Axes
    stage: Distances
    centers: Floats  # in the chip's z
    stretch: Floats  # from the chip's z to the root of t
    rounding: Floats
    t_error: Floats


def fixed_front(
    geometry: Geometry, scales: Floats, bits: int
) -> tuple[Front[FixedInputs], Deviation, Floats]:
    """The front, its deviation, and the error of each axis in the chip's units."""
    used_scales = scales[geometry.slots] if len(geometry.slots) else np.ones(1)
    quantise = _stretched if geometry.layout == "per_input" else _round
    found = quantise(geometry, used_scales, bits)
    if found.stage.unit < 2.0 ** _LEAST_FRACTION_BITS[bits]:
        raise _too_narrow(bits)
    axes = found.axes

    exact_centers = geometry.centers * axes.gain + axes.shift
    error = found.stretch * (axes.error + np.abs(found.centers - exact_centers)) + found.rounding
    # A wrong stretch counts as a relative error where the axis reaches past one width.
    wrong = np.abs(found.stretch * np.abs(axes.gain) - geometry.stretch) * geometry.farthest
    reach = geometry.farthest * geometry.stretch
    relative = np.where(reach > 1, wrong / np.maximum(reach, 1), 0).max(axis=1)
    absolute = np.linalg.norm(error + np.where(reach > 1, 0, wrong), axis=1)
    if relative.max() > 0.25:
        raise _too_narrow(bits)
    front = Front(axes.inputs, axes.projection, found.stage, axes.gain, axes.shift)
    return front, Deviation(relative, absolute, found.t_error), axes.error


def _too_narrow(bits: int) -> CheckFailed:
    better = "q31 or float32" if bits == 16 else "float32"
    return CheckFailed(
        f"q{bits - 1} cannot resolve this model's widths across its input range. "
        f"Use --precision {better}, or narrow the inputs with --range."
    )


def _prove(bits: int, *fits: bool | np.bool_) -> None:
    if not all(fits):
        raise _too_narrow(bits)


def _chip_box(geometry: Geometry, axes: Axes, bits: int) -> Floats:
    """The least and greatest integer z."""
    ends = np.sort(np.array(geometry.box) * axes.gain + axes.shift, axis=0)
    box = np.array([np.floor(ends[0] - axes.error), np.ceil(ends[1] + axes.error)])
    _prove(bits, np.abs(box).max() < (2**15 if bits == 16 else 2**30))
    return box


def _round(geometry: Geometry, scales: Floats, bits: int) -> _Quantised:
    """Centres whose width is the same along every axis."""
    centers, count = geometry.centers, len(geometry.centers)
    origin = (centers.min(axis=0) + centers.max(axis=0)) / 2
    if bits == 16:  # the C stores -centre, and its lower halves must not be negative
        origin[::2] = centers.max(axis=0)[::2]
    reach = np.abs(np.array(geometry.box) - origin).max(axis=0)
    halved = 2 if bits == 16 else 1  # q15 computes half of the squared distance
    longest = max(np.square(geometry.farthest).sum(axis=1).max(), matmul(reach, reach))
    gain = _HEADROOM * min(
        AXIS_LIMIT[bits] / reach.max(),
        _CENTER_LIMIT[bits] / max(np.abs(centers - origin).max(), 1e-9 * reach.max()),
        math.sqrt(_DISTANCE_LIMIT[bits] * halved / longest),
    )
    shared = geometry.layout == "shared" and geometry.stretch[0, 0] > 0
    if shared:  # lower the gain until the unit is a power of two
        exponent = math.floor(math.log2((gain / geometry.stretch[0, 0]) ** 2 / halved))
        gain = geometry.stretch[0, 0] * math.sqrt(
            2.0 ** min(exponent, _MOST_FRACTION_BITS[bits]) * halved
        )
    axes = quantise_axes(geometry, scales, bits, np.full(geometry.n_axes, gain), origin)
    gain = float(np.abs(axes.gain).max()) if axes.projection else gain

    rounded = np.rint(centers * axes.gain + axes.shift)
    if bits == 16:
        rounded[:, ::2] = np.minimum(rounded[:, ::2], 0)
    box = _chip_box(geometry, axes, bits)
    farthest = np.maximum(np.abs(rounded - box[0]), np.abs(rounded - box[1]))
    longest = max(np.square(farthest).sum(axis=1).max(), np.square(box).max(axis=0).sum())
    _prove(
        bits,
        np.abs(rounded).max() <= _CENTER_LIMIT[bits],
        longest / halved + 2 < _DISTANCE_LIMIT[bits],
    )

    whole = rounded.astype(np.int64)
    if bits == 16:
        stage = Distances("expanded", whole, norms=np.square(whole).sum(axis=1) + 1 >> 1)
    else:
        stage = Distances("difference", whole)
    t_per_step = np.broadcast_to(np.square(geometry.stretch[:, 0] / gain) * halved, count)
    if shared:
        stage = replace(stage, unit=2.0 ** round(-math.log2(t_per_step[0])))
        t_per_step, t_error = np.full(count, 1 / stage.unit), np.full(count, 1 / stage.unit)
    else:
        stage, t_per_step, t_error = _with_gains(stage, t_per_step, bits)
    stretch = np.sqrt(t_per_step / halved)[:, None]
    return _Quantised(axes, stage, rounded, stretch, np.zeros((1, 1)), t_error)


def _with_gains(
    stage: Distances, t_per_step: Floats, bits: int
) -> tuple[Distances, Floats, Floats]:
    """Give each centre a shift and a gain. A clamped distance still comes out past the cut-off."""
    unit = 2.0 ** (26 if bits == 16 else 56)
    exact = t_per_step * unit
    needed = max(0, math.ceil(math.log2(max(exact.max(), 1.0) * 1.001)))
    if bits == 16:
        clamp_bits = min(18, 31 - needed)
        gain_bits = 31 - clamp_bits
    else:
        clamp_bits = gain_bits = 31
    _prove(bits, needed <= gain_bits, clamp_bits >= 10)
    with np.errstate(divide="ignore"):
        shifts = np.clip(gain_bits - np.floor(log2(exact)) - 1, 0, 2 * bits - 1)
    gains = np.minimum(np.rint(exact * 2**shifts), 2**gain_bits - 1)
    stage = replace(
        stage,
        shifts=shifts.astype(np.int64),
        clamp_bits=clamp_bits,
        gains=gains.astype(np.int64),
        unit=unit,
    )
    return stage, gains / 2**shifts / unit, gains * (1 + 2**-shifts) / unit


def _stretched(geometry: Geometry, scales: Floats, bits: int) -> _Quantised:
    """Centres with a width for each axis."""
    low, high = geometry.box
    origin, half = (low + high) / 2, (high - low) / 2
    gain = AXIS_LIMIT[bits] / half
    if bits == 32:
        gain = np.minimum(
            gain,
            _HEADROOM
            * _CENTER_LIMIT[bits]
            / np.maximum(np.abs(geometry.centers - origin).max(axis=0), half),
        )
    axes = quantise_axes(geometry, scales, bits, gain, origin)
    centers = geometry.centers * axes.gain + axes.shift
    stretch = geometry.stretch / np.abs(axes.gain)

    # The steps in one width, as many as each centre's own numbers leave room for.
    word = 2.0 ** (bits - 1)
    crowding = np.maximum.reduce([
        stretch.max(axis=1) * 2,
        (geometry.farthest * geometry.stretch).max(axis=1) / word,
        np.sqrt(geometry.t_max / _DISTANCE_LIMIT[bits]),
    ])  # fmt: skip
    exponents = np.floor(2 * log2(_HEADROOM / np.maximum(crowding, 1e-30)))
    exponents = np.minimum(exponents, _MOST_FRACTION_BITS[bits])
    least = exponents.min()
    exponents = np.minimum(exponents, least + (31 if bits == 16 else 0))
    steps = np.sqrt(2**exponents)[:, None]
    whole_stretch = np.rint(stretch * steps * 2.0**bits)
    slope = whole_stretch / 2.0**bits

    box = _chip_box(geometry, axes, bits)
    if bits == 16:
        # floor(y) is y - 0.5, give or take 0.5. The offset's own rounding is known exactly.
        exact = 0.5 - (centers + 1) * slope
        offsets = np.rint(exact)
        rounding = 0.5 + np.abs(offsets - exact)
        farthest = np.abs((box[:, None] + 1) * slope + offsets).max(axis=0) + 1
        _prove(bits, np.abs(offsets).max() < word)
        shifts = (exponents - least).astype(np.int64)
        stage = Distances(
            "stretched", offsets.astype(np.int64), shifts=shifts if shifts.any() else None
        )
    else:
        centers, rounding = np.rint(centers), np.ones((1, 1))
        farthest = np.abs(box[:, None] - centers).max(axis=0) * slope + 1
        _prove(bits, np.abs(centers).max() <= _CENTER_LIMIT[bits])
        stage = Distances("stretched", centers.astype(np.int64))
    longest = np.square(farthest).sum(axis=1).max()
    _prove(bits, whole_stretch.max() < word, farthest.max() < word, longest < _DISTANCE_LIMIT[bits])
    stage = replace(stage, stretch=whole_stretch.astype(np.int64), unit=2.0**least)
    t_error = np.full(len(centers), 2.0**-least)
    return _Quantised(axes, stage, centers, slope / steps, rounding / steps, t_error)
