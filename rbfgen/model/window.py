"""A window: the front end that turns a stream of samples into a network's inputs."""

import math
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from rbfgen.arrays import Array, Bools, Floats, Ints
from rbfgen.errors import InputError
from rbfgen.model.columns import Column
from rbfgen.model.limits import MAX_CHANNELS, MAX_OPEN_WINDOWS, MAX_WINDOW, check_count
from rbfgen.model.window_features import MAX_STEP, Feature, measure_features, offered_features

MAX_INTEGER = 10**9  # of a sample: twice it must fit int32_t
_FLOAT_INTEGERS = 2**21  # up to here, a float times a scale still rounds to the right integer
_MIN_STEPS = 2**15
_KNOCK = 32  # a sample this many times further out than all but 0.1 % is not worth the bits
_ANOMALY_ROOM = 32  # so that a fault can grow far past the normal signal, which keeps 10 bits
_SAMPLES_AT_ONCE = 1 << 21
_MAX_TRAINING_WINDOWS, _MAX_TRAINING_CELLS = 50_000, 20_000_000


@dataclass(frozen=True)
class Channel:
    """A column of the recording. A sample's integer is its value times `scale`, rounded."""

    name: str
    scale: float  # a power of ten
    low: int  # the integers saturate at these two
    high: int

    def __post_init__(self) -> None:
        if not (
            1e-25 <= self.scale <= 1e25 and -MAX_INTEGER <= self.low < self.high <= MAX_INTEGER
        ):
            raise InputError(
                f"the channel {self.name!r} has the scale {self.scale:g} and the integers "
                f"{self.low} to {self.high}, which the C cannot hold. Change its unit."
            )

    @classmethod
    def fitted(cls, name: str, values: Floats, room: float = 2) -> "Channel":
        """With `room` times the span of `values`, and all of their decimals if those fit."""
        least, lower, upper, most = np.quantile(values, [0, 0.001, 0.999, 1]).tolist()
        if reach := _KNOCK * (upper - lower):
            least, most = max(least, lower - reach), min(most, upper + reach)
        span = (most - least) or abs(most) or 1.0
        low, high = least - span * (room - 1) / 2, most + span * (room - 1) / 2
        size = max(-low, high)
        if not (span > 1e-18 and size < 1e30):
            raise InputError(f"a C float cannot hold the channel {name!r}. Change its unit.")
        finest = math.floor(math.log10((MAX_INTEGER - 1) / size))
        enough = math.ceil(math.log10(_MIN_STEPS / span))
        max_digits = min(finest, max(enough, math.floor(math.log10(_FLOAT_INTEGERS / size))))
        # Whole numbers are a sensor's own, and stay as they are.
        tried = range(min(0, finest), max(max_digits, min(0, finest)) + 1)
        digits = next((n for n in tried if _are_nearly_whole(values * 10.0**n)), max_digits)
        scale = float(f"1e{digits}")
        return cls(name, scale, math.floor(low * scale), math.ceil(high * scale))

    @property
    def column(self) -> Column:
        return Column(self.name, self.low / self.scale, self.high / self.scale)

    @property
    def shift(self) -> int:
        """To the right, or if negative to the left, so that the range fills 16 bits."""
        return (self.high - self.low).bit_length() - MAX_STEP.bit_length()

    def integers(self, values: Array) -> Ints:
        """Rounded in float32, as `push` does it. Doubles keep any digits that a float lacks."""
        with np.errstate(over="ignore"):
            single = values.astype(np.float32) * np.float32(2 * self.scale)
            given = values * values.dtype.type(2 * self.scale)
        doubled = np.where(abs(single) < 2 * _FLOAT_INTEGERS, single, given).astype(np.float64)
        halves = np.clip(doubled, 2 * self.low, 2 * self.high).astype(np.int64)
        return np.asarray((halves + (halves > 0)) >> 1)

    def steps(self, integers: Ints) -> Array:
        above = np.clip(integers, self.low, self.high) - self.low
        return (above >> self.shift if self.shift > 0 else above << -self.shift).astype(np.int32)


def _are_nearly_whole(values: Floats) -> bool:
    """Give or take the rounding of a float32, as many recordings have been stored in one."""
    return bool((abs(values - np.rint(values)) <= np.minimum(2e-7 * abs(values), 0.2)).all())


@dataclass(frozen=True)
class Framing:
    """Where the windows lie: `length` samples, starting every `hop`."""

    length: int
    hop: int

    def __post_init__(self) -> None:
        for name, value, least in (("window", self.length, 2), ("hop", self.hop, 1)):
            if not (isinstance(value, Integral) and least <= value <= MAX_WINDOW):
                raise InputError(
                    f"{name} is {value!r}. Give a whole number from {least} to {MAX_WINDOW:,}."
                )
        object.__setattr__(self, "length", int(self.length))
        object.__setattr__(self, "hop", int(self.hop))
        if self.n_open > MAX_OPEN_WINDOWS:
            raise InputError(
                f"{self.n_open:,} windows would overlap, past the limit of {MAX_OPEN_WINDOWS}. "
                f"Give a hop of at least {-(-self.length // MAX_OPEN_WINDOWS)}."
            )

    @property
    def n_open(self) -> int:
        """How many windows one sample can lie in."""
        return -(-self.length // self.hop)

    def starts(self, usable: Bools, breaks: Bools) -> Ints:
        """Each window's first sample. They start afresh at a break, or an unusable sample."""
        index = np.arange(len(usable))
        counts = index + 1 - np.maximum.accumulate(np.where(usable, index * breaks, index + 1))
        is_last = (counts >= self.length) & ((counts - self.length) % self.hop == 0)
        return np.flatnonzero(is_last) + 1 - self.length


def framing_of(window: int | None, hop: int | None) -> Framing | None:
    """From the options of these names."""
    if window is None and hop is not None:
        raise InputError("--hop needs --window.")
    return None if window is None else Framing(window, window if hop is None else hop)


@dataclass(frozen=True)
class Window(Framing):
    channels: tuple[Channel, ...]
    features: tuple[Feature, ...]  # one for each input of the network

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "channels", tuple(self.channels))
        object.__setattr__(self, "features", tuple(self.features))
        check_count("channels", len(self.channels), MAX_CHANNELS)
        if len(set(self.channel_names)) < len(self.channels):
            raise InputError("two channels have the same name. Rename one of them.")
        known = set(_all_features(len(self.channels), self.length))
        if not self.features or len(known & set(self.features)) < len(self.features):
            raise InputError("a window's features must be distinct, and among those on offer.")

    @classmethod
    def offering(
        cls, framing: Framing, samples: Floats, names: list[str], for_anomalies: bool = False
    ) -> "Window":
        """With every feature on offer, and ranges that suit these samples."""
        check_count("channels", len(names), MAX_CHANNELS)
        room = _ANOMALY_ROOM if for_anomalies else 2
        channels = tuple(Channel.fitted(*pair, room) for pair in zip(names, samples.T, strict=True))
        return cls(framing.length, framing.hop, channels, _all_features(len(names), framing.length))

    def with_only(self, kept: Bools) -> "Window":
        return replace(self, features=tuple(self.features[i] for i in np.flatnonzero(kept)))

    def thinned(self, starts: Ints) -> Ints:
        """As many of these windows as training can hold the features of, evenly spread."""
        most = min(_MAX_TRAINING_WINDOWS, _MAX_TRAINING_CELLS // len(self.features))
        return np.take(starts, np.linspace(0, len(starts) - 1, min(most, len(starts)), dtype=int))

    @property
    def channel_names(self) -> list[str]:
        return [channel.name for channel in self.channels]

    @property
    def input_names(self) -> list[str]:
        return [f"{self.channels[each.channel].name}: {each.title}" for each in self.features]

    @property
    def used_channels(self) -> Bools:
        return np.isin(range(len(self.channels)), [feature.channel for feature in self.features])

    def inputs(self, samples: ArrayLike, starts: Ints | None = None) -> Floats:
        """A row of inputs for each window of a recording, whose shape is (samples, channels).

        Without `starts` the windows lie where `push` puts them: a sample with NaN or infinity in a
        channel that is used ends those that are open.
        """
        values = np.asarray(samples, np.float64)
        if values.ndim != 2 or values.shape[1] != len(self.channels):
            raise InputError(
                f"X has shape {values.shape}; it must be (samples, {len(self.channels)})."
            )
        finite = np.isfinite(values)
        if starts is None:
            usable = np.asarray(finite[:, self.used_channels].all(axis=1))
            starts = self.starts(usable, np.zeros_like(usable))
        integers = map(Channel.integers, self.channels, np.where(finite, values, 0).T)
        return self.inputs_of_integers(np.column_stack(list(integers)), starts).astype(np.float64)

    def inputs_of_integers(self, integers: Ints, starts: Ints) -> Ints:
        """What `push_fixed` gives."""
        rows = np.empty((len(starts), len(self.features)), np.int64)
        at_once = _SAMPLES_AT_ONCE // self.length
        for index in np.flatnonzero(self.used_channels):
            steps = self.channels[index].steps(integers[:, index])
            slots = [slot for slot, each in enumerate(self.features) if each.channel == index]
            for first in range(0, len(starts), at_once):
                some = slice(first, first + at_once)
                windows = steps[np.arange(self.length)[:, None] + starts[some]]
                rows[some, slots] = measure_features(windows, [self.features[s] for s in slots])
        return rows


def _all_features(n_channels: int, length: int) -> tuple[Feature, ...]:
    return tuple(each for index in range(n_channels) for each in offered_features(index, length))
