"""2 ** -t as 64 entries, with a parabola between them."""

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from rbfgen.arrays import Ints
from rbfgen.lower.fixed.exponential import Exponential
from rbfgen.portable import exp2, same_on_every_cpu

FRACTION_BITS = 26


@dataclass(frozen=True)
class Q31Exponential(Exponential):
    fraction_bits = FRACTION_BITS
    octaves = 32
    entry_type = "int32_t"
    entry_meaning = "A parabola joins the entries."

    slope: int  # of the parabola
    bend: int

    def fall(self, rest: Ints) -> Ints:
        """1 - 2 ** -rest, times 2 ** 32, for the part of t since the last entry."""
        return rest * (self.slope - ((rest >> 4) * self.bend >> 8)) >> 24

    def interpolate(self, entry: Ints, t: Ints) -> Ints:
        return entry - (entry * self.fall(t & (1 << self.rest_bits) - 1) >> 32)


def q31_exponential(unit: float) -> Q31Exponential:
    return replace(_curve(), drop=round(math.log2(unit)) - FRACTION_BITS)


@cache
@same_on_every_cpu()
def _curve() -> Q31Exponential:
    index_bits, amplitude = 6, 2.0**30
    table = np.rint(amplitude * exp2(-np.arange(2**index_bits) / 2**index_bits)).astype(np.int64)
    rest = np.arange(2 ** (FRACTION_BITS - index_bits))
    octaves = rest / 2**FRACTION_BITS
    fall = 1 - exp2(-octaves)
    # Exact at 0 and at two more points, spread as Chebyshev's are.
    first, second = (int(share * len(rest)) for share in (0.464, 0.928))
    chords = fall[[first, second]] / octaves[[first, second]]
    bend = (chords[0] - chords[1]) / (octaves[second] - octaves[first])
    constants = round((chords[0] + bend * octaves[first]) * 2**30), round(bend * 2**16)
    stage = Q31Exponential(0, index_bits, table, amplitude, 0.0, *constants)
    curve_error = np.abs(stage.fall(rest) / 2**32 - fall).max() / (1 - fall[-1])
    # An entry is off by half a step and its product by one, out of at least half the amplitude.
    return replace(stage, error=float(curve_error) + 3.1 / amplitude)
