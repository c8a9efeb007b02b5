"""2 ** -t as straight lines. The error is found by running the reference on every fraction."""

import math
from dataclasses import dataclass

import numpy as np

from rbfgen.arrays import Ints
from rbfgen.lower.fixed.exponential import Exponential
from rbfgen.portable import exp2

MAX_AMPLITUDE = 32_700.0  # a line's error must not take it past 2 ** 15
INDEX_BITS = range(4, 8)


@dataclass(frozen=True)
class Q15Exponential(Exponential):
    """Bits 15:0 of an entry are its line's slope. The whole entry is added as the offset."""

    fraction_bits = octaves = 16
    entry_type = "uint32_t"
    entry_meaning = "An entry is a line's offset, with its slope in bits 15:0."

    @property
    def shifts_out(self) -> bool:
        """Whether no distance of 31 bits reaches 256 octaves, past which Arm's shifts wrap."""
        return self.drop + self.fraction_bits >= 23

    def interpolate(self, entry: Ints, t: Ints) -> Ints:
        return entry + entry.astype(np.int16) * t.astype(np.int16).astype(np.int64) >> 16


def index_bits_for(allowed_error: float) -> int:
    """A line over 2 ** -bits of an octave errs by (ln 2 / 4 / 2 ** bits) ** 2 of its value."""
    bits = math.ceil(math.log2(math.log(2) / 4 / math.sqrt(allowed_error)))
    return min(max(bits, INDEX_BITS[0]), INDEX_BITS[-1])


def q15_exponential(unit: float, amplitude: float, index_bits: int) -> Q15Exponential:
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
    return Q15Exponential(round(math.log2(unit)) - 16, index_bits, table, amplitude, error)
