"""The features of one channel of a window, in integers: the reference that the C must match.

Samples come as *steps*, from 0 to MAX_STEP, in an array of shape (samples, windows). A window's
features depend on its own samples and on no others.

Nothing overflows in the C. Steps are below 2 ** 16 and a window has at most 2 ** 14, so sums of
steps and of differences stay below 2 ** 30. The sum of squares has 64 bits, and the length times it
stays below 2 ** 60. The two all-pass filters have worst-case gains of 1.25 and 2.125, so a band is
at most 1.69 times its parent. Ten levels down that is below 2 ** 24, and a filter's largest product
below 2 ** 29. A band has half its parent's samples, so no band's sum passes 1.69 * 2 ** 30.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from rbfgen.arrays import Array, Ints

Measure: TypeAlias = Literal["mean", "minimum", "maximum", "range", "spread", "roughness", "energy"]

MAX_STEP = 0xFFFF
LOG_BITS = 8  # a logarithm counts in 256ths of a doubling
N_QUARTERS = 4
MAX_BAND_DEPTH = 10
_MIN_BAND_SAMPLES = 4  # with fewer, a band's energy is mostly the luck of the phase
_BANDS_PER_DEPTH = 8  # so the narrowest bands are a quarter of an octave
_ORDINALS = ("first", "second", "third", "last")


class Band(NamedTuple):
    """One of the 2 ** depth equal bands from 0 to half of the sample rate; rank 0 is the lowest."""

    depth: int
    rank: int

    @property
    def parent(self) -> "Band":
        return Band(self.depth - 1, self.rank // 2)

    @property
    def halves(self) -> tuple["Band", "Band"]:
        """What its low-pass and its high-pass filter give. Dropping every other sample mirrors a
        band of odd rank, so there the two change places."""
        first = 2 * self.rank + self.rank % 2
        return Band(self.depth + 1, first), Band(self.depth + 1, first ^ 1)

    def __str__(self) -> str:
        low, high = (Fraction(self.rank + end, 2 << self.depth) for end in (0, 1))
        return f"{low} to {high} of the sample rate"


WHOLE_BAND = Band(0, 0)


@dataclass(frozen=True)
class Feature:
    channel: int
    measure: Measure
    quarter: int | None = None  # of a mean or a roughness, from 0; None is the whole window
    band: Band | None = None  # of an energy

    def __post_init__(self) -> None:
        if self.band is not None:
            object.__setattr__(self, "band", Band(*self.band))

    @property
    def title(self) -> str:
        if self.band is not None:
            return f"energy at {self.band}"
        if self.quarter is not None:
            return f"{self.measure} in the {_ORDINALS[self.quarter]} quarter"
        return self.measure


def offered_features(channel: int, length: int) -> list[Feature]:
    """All that a window of this length can measure."""
    whole: tuple[Measure, ...] = ("mean", "minimum", "maximum", "range", "spread", "roughness")
    by_quarter: tuple[Measure, ...] = ("mean", "roughness") if length >= 2 * N_QUARTERS else ()
    depths = [d for d in range(1, MAX_BAND_DEPTH + 1) if length >> d >= _MIN_BAND_SAMPLES]
    bands = [Band(d, rank) for d in depths for rank in range(1, min(1 << d, _BANDS_PER_DEPTH))]
    return [
        *(Feature(channel, measure) for measure in whole),
        *(Feature(channel, measure, part) for measure in by_quarter for part in range(N_QUARTERS)),
        *(Feature(channel, "energy", band=band) for band in bands),
    ]


def bands_to_split(features: Iterable[Feature]) -> list[Band]:
    """Every band that lies on the way to one of these features, widest first."""
    found = set()
    for band in (feature.band for feature in features):
        while band is not None and band != WHOLE_BAND:
            found.add(band := band.parent)
    return sorted(found)


def fade_bits(length: int) -> int:
    """The filters' input fades in over 2 ** this many samples: a sixteenth of the window or so."""
    return max(0, length.bit_length() - 5)


def n_terms(feature: Feature, length: int) -> int:
    """How many values the feature's running sum adds up."""
    if feature.band is not None:
        return length >> feature.band.depth
    return len(range(length)[_samples_of(feature, length)])


def mean_shift(feature: Feature, length: int) -> int:
    """A mean is its sum over a power of two, as the smallest chips cannot divide."""
    return (n_terms(feature, length) - 1).bit_length()


def log_floor(feature: Feature, length: int) -> int:
    """Added before the logarithm: one step for each term, so that silence has a finite level."""
    return {"range": 1, "spread": length**2}.get(feature.measure, n_terms(feature, length))


def measure_features(steps: Array, features: Sequence[Feature]) -> Ints:
    """Shape (windows, features)."""
    length = len(steps)
    energies = _band_sums(steps, features)
    changes = np.abs(np.diff(steps, axis=0, prepend=steps[:1]))

    def total(values: Array) -> Ints:
        return np.asarray(values.sum(axis=0, dtype=np.int64))

    def value(feature: Feature) -> Array:
        part = _samples_of(feature, length)
        match feature.measure:
            case "mean":
                return total(steps[part]) >> mean_shift(feature, length)
            case "minimum":
                return np.asarray(steps.min(axis=0))
            case "maximum":
                return np.asarray(steps.max(axis=0))
            case "range":
                size = np.ptp(steps, axis=0)
            case "spread":  # the variance, times the length squared
                size = length * total(np.square(steps, dtype=np.int64)) - np.square(total(steps))
            case "roughness":
                size = total(changes[part])
            case "energy":
                size = energies[feature.band]
        return logarithm(size.astype(np.int64) + log_floor(feature, length))

    return np.column_stack([value(feature) for feature in features]).astype(np.int64)


def logarithm(values: Ints) -> Ints:
    """256 log2, exact at each power of two and straight between them. Values are at least 1."""
    exponents = np.searchsorted(1 << np.arange(63), values, side="right") - 1
    fractions = (values << (62 - exponents)) >> (62 - LOG_BITS)
    return np.asarray(((exponents - 1) << LOG_BITS) + fractions)


def _samples_of(feature: Feature, length: int) -> slice:
    """Sample n lies in the quarter 4 n // length."""
    if feature.quarter is None:
        return slice(None)
    return slice(*(-(-(feature.quarter + end) * length // N_QUARTERS) for end in (0, 1)))


def _band_sums(steps: Array, features: Collection[Feature]) -> dict[Band | None, Ints]:
    """The sum of the magnitudes in each band, from a tree of half-band filters.

    A negative value counts as 1 less than its magnitude, which saves the C an instruction.
    """
    # A filter that started on a jump would ring in every band. So it starts from 0, and gently.
    bits = fade_bits(len(steps))
    fade = np.minimum(np.arange(len(steps), dtype=np.int32), 1 << bits)[:, None]
    signals = {WHOLE_BAND: (steps - steps[0]) * fade >> bits}
    sums: dict[Band | None, Ints] = {}
    for band in bands_to_split(features):
        for half, doubled in zip(band.halves, _split(signals.pop(band)), strict=True):
            sums[half] = (doubled ^ (doubled >> 31)).sum(axis=0, dtype=np.int64)
            signals[half] = doubled >> 1
    return sums


def _split(signal: Array) -> tuple[Array, Array]:
    """Twice the low and twice the high half of a band, each at half of the rate.

    They are the sum and the difference of two all-pass filters, one on the even samples and one on
    the odd. With the coefficients 9/16 and 1/8, which need only shifts, that makes a fifth-order
    filter that is 26 dB down at 0.33 of the rate, and 65 dB down from 0.4 on.
    """
    even, odd = signal[0 : len(signal) - 1 : 2], signal[1::2]
    low, high = np.empty_like(odd), np.empty_like(odd)
    even_state = odd_state = np.zeros_like(signal[0])
    for time, (older, newer) in enumerate(zip(even, odd, strict=True)):
        even_term = 9 * (older - even_state) >> 4
        odd_term = (newer - odd_state) >> 3
        slow, fast = even_state + even_term, odd_state + odd_term
        even_state, odd_state = older + even_term, newer + odd_term
        low[time], high[time] = fast + slow, fast - slow
    return low, high
