"""From raw inputs to integer axes."""

from dataclasses import dataclass

import numpy as np

from rbfgen.arrays import Floats, Ints
from rbfgen.lower.fixed.scales import ScaleMismatch
from rbfgen.lower.fixed.stages import FixedInputs
from rbfgen.lower.geometry import Geometry
from rbfgen.lower.interface import to_float32
from rbfgen.lower.stages import FloatInputs, Projection
from rbfgen.portable import log2, matmul

# The largest |z|, with room for rounding.
AXIS_LIMIT = {16: 32_000.0, 32: 0.97 * 2**29}
_UNSHIFTED_BITS = 18  # a longer q15 input would leave its gain too few bits


@dataclass(frozen=True)
class Axes:
    """The chip's z is the geometry's z * gain + shift, give or take `error`."""

    inputs: FixedInputs
    projection: Projection | None
    gain: Floats
    shift: Floats
    error: Floats


def quantise_axes(
    geometry: Geometry, scales: Floats, bits: int, gain: Floats, origin: Floats
) -> Axes:
    """Axes close to (z - origin) * gain, which must stay within AXIS_LIMIT."""
    if geometry.projection is None:
        raw_origin = geometry.offset + origin / geometry.scale
        slope = gain * np.abs(geometry.scale)
        stage, slope, raw_origin, error = _convert(geometry, scales, bits, slope, raw_origin)
        gain = slope / geometry.scale
        return Axes(stage, None, gain, -geometry.points(raw_origin) * gain, error)

    # The inputs and the matrix share the bits of one product.
    half = np.diff(geometry.hull)[:, 0] / 2
    size = AXIS_LIMIT[bits] / (np.sqrt(len(half)) if bits == 16 else 1)
    middle = geometry.hull.mean(axis=1)
    stage, slope, middle, input_error = _convert(geometry, scales, bits, size / half, middle)
    exact = (geometry.scale / slope)[:, None] * geometry.projection * gain * 2.0**bits
    if bits == 32:  # a coefficient must fit int32_t
        shrink = 2.0 ** -np.ceil(log2(max(1.0, np.abs(exact).max() / (0.99 * 2**31))))
        exact, gain = exact * shrink, gain * shrink
    matrix = np.rint(exact)
    start = np.rint(((geometry.points(middle) - origin) * gain + 0.5) * 2.0**bits)
    largest = np.abs(geometry.hull - middle[:, None]).max(axis=1) * slope
    error = (
        0.51
        + (matmul(input_error, np.abs(matrix)) + matmul(largest, np.abs(matrix - exact)))
        / 2.0**bits
    )
    projection = Projection(matrix.astype(np.int64), start.astype(np.int64))
    return Axes(stage, projection, gain, -origin * gain, error)


def whole_limits(limits: Floats, scales: Floats) -> Ints:
    """The accepted integers. A limit such as 0.3 at scale 10 means 3, however it is rounded."""
    scaled = limits * scales[:, None]
    slack = 1e-14 * np.abs(scaled).max(axis=1)
    low, high = np.ceil(scaled[:, 0] - slack), np.floor(scaled[:, 1] + slack)
    if (high < low).any():
        low_end, high_end = limits[np.argmax(high < low)]
        raise ScaleMismatch(
            f"no integer stands for a value from {low_end:g} to {high_end:g} at that input's "
            "scale. Give it a larger --scale."
        )
    return np.column_stack([low, high]).astype(np.int64)


def _convert(
    geometry: Geometry, scales: Floats, bits: int, slope: Floats, origin: Floats
) -> tuple[FixedInputs, Floats, Floats, Floats]:
    """A stage for x = (raw - origin) * slope, then the slope and origin it has, and its error."""
    limits = whole_limits(geometry.limits, scales)
    low, span = limits[:, 0], np.maximum(limits[:, 1] - limits[:, 0], 1)
    length = np.frexp(span)[1]
    if bits == 16:
        shift = np.maximum(length - _UNSHIFTED_BITS, 0)
        per_gain = 2.0 ** (-16.0 - shift)
    else:
        shift = 32 - length
        per_gain = 2.0 ** (shift - 32.0)
    # Rounding down keeps x in its range. An input of next to no effect may be left with no gain.
    gain = np.floor(np.minimum(slope / scales / per_gain, 2.0 ** (32 if bits == 16 else 31) - 1))
    slope = np.where(gain > 0, gain * per_gain * scales, slope)
    lost = np.where(gain > 0, 0, slope * span / scales)

    # Move the origin so that the float functions round to nearest by truncating.
    float_limits, float_scale = to_float32(geometry.limits), to_float32(slope)
    float_low = float_limits[:, 0].astype(np.float64)
    float_bias = np.rint((float_low - origin) * slope + 0.5)
    origin = float_low - (float_bias - 0.5) / slope
    float_span = (float_limits[:, 1] - float_low) * slope
    float_error = 0.5 + float_span * (np.abs(float_scale / slope - 1) + 2.01 * 2.0**-24)

    at_low = (low / scales - origin) * slope + 0.5
    if bits == 16:
        dropped = gain * (1 - 2.0**-shift) / 2  # half of what the shift takes from u * gain
        bias, error = np.rint(at_low * 2**16 + dropped), 0.5 + (dropped + 1) / 2**16
    else:
        bias, error = np.rint(at_low + gain / 2), np.full(len(gain), 1.01)

    count = len(geometry.slots)
    floats = FloatInputs(geometry.slots, float_limits[:count], float_limits[:, 0], float_scale)
    shift, gain, bias, float_bias = (a.astype(np.int64) for a in (shift, gain, bias, float_bias))
    stage = FixedInputs(limits[:count], shift, gain, bias, floats, float_bias)
    return stage, slope, origin, np.maximum(error + lost, float_error)
