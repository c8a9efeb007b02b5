"""The table for 2 ** -t. Its error is found by running the reference on every fraction."""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from rbfgen.lower.fixed.reference import fall_within_step
from rbfgen.lower.fixed.stages import Q31_FRACTION_BITS, Exponential
from rbfgen.portable import exp2, same_on_every_cpu

Q15_MOST_AMPLITUDE = 32_700.0
_LN2 = math.log(2)


def q15_exponential(unit: float, amplitude: float, allowed_error: float) -> Exponential:
    """Straight lines, each in one word: its slope is the lower half, and all of it the offset."""
    index_bits = min(max(math.ceil(math.log2(_LN2 / 4 / math.sqrt(allowed_error))), 4), 7)
    fraction = np.arange(2**16).reshape(2**index_bits, -1)
    exact = amplitude * 2**16 * exp2(-fraction / 2**16)
    signed = fraction.astype(np.int16).astype(np.int64)
    chords = np.rint((exact[:, -1] - exact[:, 0]) / (exact.shape[1] - 1)).astype(np.int64)

    # Only the upper half of the offset is free, so a slope a little off may fit better.
    words, errors = [], []
    for slopes in chords + np.arange(-3, 4)[:, None]:
        missing = exact - (slopes[:, None] * signed + (slopes[:, None] & 0xFFFF))
        upper = np.rint((missing.min(axis=1) + missing.max(axis=1)) / 2**17).astype(np.int64)
        words.append(upper << 16 | slopes & 0xFFFF)
        errors.append((np.abs(missing - (upper << 16)[:, None]) / exact).max(axis=1))
    table = np.array(words)[np.argmin(errors, axis=0), np.arange(2**index_bits)]
    error = float(np.min(errors, axis=0).max())
    return Exponential(round(math.log2(unit)) - 16, 16, index_bits, table, (), amplitude, error)


def q31_exponential(unit: float) -> Exponential:
    return replace(_q31_curve(), drop=round(math.log2(unit)) - Q31_FRACTION_BITS)


@cache
@same_on_every_cpu()
def _q31_curve() -> Exponential:
    """64 entries, and a parabola between them."""
    index_bits, amplitude = 6, 2.0**30
    table = np.rint(amplitude * exp2(-np.arange(2**index_bits) / 2**index_bits)).astype(np.int64)
    rest = np.arange(2 ** (Q31_FRACTION_BITS - index_bits))
    octaves = rest / 2**Q31_FRACTION_BITS
    fall = 1 - exp2(-octaves)
    # Exact at 0 and at two more points, spread as Chebyshev's are.
    first, second = (int(share * len(rest)) for share in (0.464, 0.928))
    chords = fall[[first, second]] / octaves[[first, second]]
    bend = (chords[0] - chords[1]) / (octaves[second] - octaves[first])
    constants = round((chords[0] + bend * octaves[first]) * 2**30), round(bend * 2**16)
    stage = Exponential(0, Q31_FRACTION_BITS, index_bits, table, constants, amplitude, 0.0)
    curve_error = np.abs(fall_within_step(stage, rest) / 2**32 - fall).max() / (1 - fall[-1])
    # An entry is off by half a step and its product by one, out of at least half the amplitude.
    return replace(stage, error=float(curve_error) + 3.1 / amplitude)
