"""A window as the C keeps it: the running sums of each channel, and how they become inputs."""

from dataclasses import dataclass

import numpy as np

from rbfgen.arrays import Array, Ints
from rbfgen.lower.interface import INVALID_INPUT, OK, WARMING_UP
from rbfgen.model.window import MAX_INTEGER, Channel, Window
from rbfgen.model.window_features import (
    N_QUARTERS,
    WHOLE_BAND,
    Band,
    Feature,
    bands_to_split,
    fade_bits,
    log_floor,
    mean_shift,
)

_FILTER_WORDS = 3
# The self-test's samples come from this generator, of Numerical Recipes.
_MULTIPLIER, _INCREMENT = 1664525, 1013904223


@dataclass(frozen=True)
class Member:
    """Of the struct that holds one channel of one open window."""

    name: str
    type: str
    remark: str
    length: int = 1

    @property
    def n_words(self) -> int:
        return self.length * (_FILTER_WORDS if self.type == "filter" else 1)


@dataclass(frozen=True)
class BandNode:
    band: Band
    is_measured: bool
    low: "BandNode | None"  # the halves that are needed, by the filter that gives each
    high: "BandNode | None"

    @property
    def name(self) -> str:
        return band_name(self.band)

    @property
    def halves(self) -> list[tuple[str, "BandNode"]]:
        return [(side, half) for side, half in (("high", self.high), ("low", self.low)) if half]

    @property
    def split_halves(self) -> list[tuple[str, "BandNode"]]:
        return [(side, half) for side, half in self.halves if half.halves]


def band_name(band: Band) -> str:
    return f"{band.rank + 1}_of_{1 << band.depth}"


@dataclass(frozen=True)
class InputStep:
    """How one input comes from the running sums."""

    slot: int
    feature: Feature
    shift: int  # of a mean
    floor: int  # of a logarithm

    @property
    def band_name(self) -> str:
        return band_name(self.feature.band or WHOLE_BAND)


class ChannelState:
    """What one channel keeps for each open window: only what its features need."""

    def __init__(self, window: Window, index: int) -> None:
        self.index, self.channel = index, window.channels[index]
        self.inputs = [
            InputStep(slot, each, mean_shift(each, window.length), log_floor(each, window.length))
            for slot, each in enumerate(window.features)
            if each.channel == index
        ]
        self._features = [step.feature for step in self.inputs]
        self._bands = {feature.band for feature in self._features if feature.band}
        self._splits = bands_to_split(self._features)
        self.has_quarters = any(feature.quarter is not None for feature in self._features)
        # The self-test's noise fills the range's bits, and so passes its upper end now and then.
        self.test_shift = 16 - self.channel.shift
        self.tree = self._node(WHOLE_BAND)
        self.has_narrow_bands = any(band.depth > 1 for band in self._splits)
        self.members = {member.name: member for member in self._members()}

    def _node(self, band: Band) -> BandNode | None:
        if band in self._splits:
            low, high = map(self._node, band.halves)
            return BandNode(band, band in self._bands, low, high)
        return BandNode(band, True, None, None) if band in self._bands else None

    def _members(self) -> list[Member]:
        """The busiest first, as a Cortex-M0 reaches only the first 32 words in one instruction."""
        measures = {feature.measure for feature in self._features}
        by_quarter = {each.measure for each in self._features if each.quarter is not None}

        def total(name: str, measure: str, remark: str) -> Member:
            if measure in by_quarter:
                return Member(name, "uint32_t", f"{remark}, in each quarter", N_QUARTERS)
            return Member(name, "uint32_t", remark)

        needs = {
            total("sum", "mean", "of the samples"): {"mean", "spread"},
            Member("squares", "uint32_t", "their sum: the low word, then the high", 2): {"spread"},
            Member("minimum", "uint32_t", "so far"): {"minimum", "range"},
            Member("maximum", "uint32_t", "so far"): {"maximum", "range"},
            Member("previous", "int32_t", "sample"): {"roughness"},
            total("changes", "roughness", "the sum of their sizes"): {"roughness"},
            Member("first", "int32_t", "sample"): {"energy"},
        }
        members = [member for member, users in needs.items() if users & measures]
        for band in sorted({*self._bands, *self._splits}):
            if band in self._bands:
                members.append(Member(f"energy_{band_name(band)}", "uint32_t", str(band)))
            if band in self._splits:
                members.append(Member(f"filter_{band_name(band)}", "filter", f"halves {band}"))
        return members

    @property
    def float_limit(self) -> float:
        """A float this large is past the range, and twice its integer still fits int32_t."""
        return 1.05 * MAX_INTEGER / self.channel.scale


class WindowState:
    def __init__(self, window: Window) -> None:
        self.window = window
        self.channels = [ChannelState(window, int(i)) for i in np.flatnonzero(window.used_channels)]
        self.measures = {feature.measure for feature in window.features}
        self.has_quarters = any(each.has_quarters for each in self.channels)
        self.has_logarithms = bool(self.measures - {"mean", "minimum", "maximum"})
        self.n_words = sum(m.n_words for each in self.channels for m in each.members.values())
        self.period = window.n_open * window.hop  # after which each open window starts again
        self.fade_bits = fade_bits(window.length)
        self.quarter_step = -(-(2**32) // window.length)  # 4 / length, in 30 fractional bits
        self.n_bytes = 4 * (window.n_open * self.n_words + 1 + (window.n_open > 1))

    def run(self, samples: Array) -> tuple[Ints, Ints]:
        """As push, from empty: each sample's status, and the inputs of each OK.

        float32 samples are those of `push`, and integers those of `push_fixed`.
        """
        window = self.window
        usable = np.asarray(np.isfinite(samples[:, window.used_channels]).all(axis=1))
        starts = window.starts(usable, np.zeros_like(usable))
        statuses = np.where(usable, WARMING_UP, INVALID_INPUT)
        statuses[starts + window.length - 1] = OK
        if samples.dtype.kind == "f":
            finite = np.where(np.isfinite(samples), samples, 0)
            samples = np.column_stack(list(map(Channel.integers, window.channels, finite.T)))
        return statuses, window.inputs_of_integers(samples.astype(np.int64), starts)

    def typical_samples(self, as_integers: bool) -> Array:
        """Noise to time push on. Its last hop is that of a steady stream."""
        low, high, scale = np.transpose([(c.low, c.high, c.scale) for c in self.window.channels])
        shares = np.random.default_rng(0).uniform(0.3, 0.7, (self.period, len(low)))
        integers = low + shares * (high - low)
        return np.asarray(integers.astype(np.int32) if as_integers else integers / scale)

    @property
    def test_generator(self) -> tuple[int, int]:
        return _MULTIPLIER, _INCREMENT

    def test_samples(self) -> Ints:
        """The self-test's: noise over each channel's range and beyond, for every open window."""
        samples = np.zeros((self.n_test_samples, len(self.window.channels)), np.int64)
        seed = 0
        for sample in samples:
            for state in self.channels:
                seed = (seed * _MULTIPLIER + _INCREMENT) & 0xFFFFFFFF
                sample[state.index] = state.channel.low + (seed >> state.test_shift)
        return samples

    @property
    def test_hash(self) -> int:
        total = 0
        for value in self.run(self.test_samples())[1].ravel().tolist():
            total = (total * _MULTIPLIER + value) & 0xFFFFFFFF
        return total

    @property
    def n_test_samples(self) -> int:
        return self.window.length + self.period - self.window.hop
