"""From the weighted sums to outputs, statuses and labels. templates/heads holds the C of each."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np

from rbfgen.arrays import Array, Floats, Ints
from rbfgen.lower.interface import INVALID_INPUT, OK, OUT_OF_RANGE, Ranges, Result
from rbfgen.lower.tables import ConstTable, TableField, numbers
from rbfgen.model import Classes, Network

_TINY_SUM = 1e-30


class Head(ABC):
    template: ClassVar[str]
    verbs: ClassVar[tuple[str, ...]] = ("predict",)  # of the public functions that end in it
    outputs_are_sums: ClassVar[bool] = True  # so that a sum's error is an output's
    sums_share_scale: ClassVar[bool] = False  # as they must, to be compared

    def __init__(self, network: Network, ranges: Ranges) -> None:
        self.network, self.ranges = network, ranges

    @property
    def limits(self) -> Floats | None:
        """The (low, high) that each sum is held within, in the user's units."""
        return None

    @abstractmethod
    def finish(
        self, sums: Array, limits: Array | None, convert: Callable[[Array], Array]
    ) -> Result:
        """As the C. `limits` is in the units of `sums`, and `convert` turns a sum to an output."""

    def exact(self, sums: Floats) -> Result:
        """What the C should give, from the float64 model's sums."""
        return self.finish(sums, self.limits, np.asarray)

    def errors(self, outputs: Array, exact: Floats) -> Floats:
        """Of the C's outputs, in raw units."""
        return np.asarray(np.abs(outputs - exact))

    def beyond_range(self, sums: Array, statuses: Ints) -> tuple[Array, Ints]:
        """The sums and the inputs' statuses, once it has seen to inputs beyond their ranges."""
        return sums, statuses

    @abstractmethod
    def error_scales(self, probes: Floats) -> Floats:
        """What an error in each sum is judged against."""

    @abstractmethod
    def clearance(self, sums: Floats) -> Floats:
        """How far each sum may move before the row's status or label changes."""

    @abstractmethod
    def judge(self, max_error: Floats, changed_labels: float | None) -> float:
        """The figure that --tolerance limits."""

    @abstractmethod
    def tables(
        self, limits: Array | None, c_type: str, scaling: list[TableField]
    ) -> list[ConstTable]:
        """`scaling` has the ports' numbers for each sum."""

    def center_runs(self) -> Sequence[int]:
        """The lengths of the runs of centres that must not share a tile."""
        return [max(1, self.network.n_centers)]


class Regression(Head):
    template = "regression"

    @property
    def limits(self) -> Floats:
        return self.ranges.outputs

    @property
    def spans(self) -> Floats:
        return np.array([column.span for column in self.network.outputs])

    def finish(
        self, sums: Array, limits: Array | None, convert: Callable[[Array], Array]
    ) -> Result:
        assert limits is not None
        low, high = limits.T
        beyond = np.dstack([~(sums >= low), sums > high]) & ~self.ranges.clips
        statuses = np.where(beyond.any(axis=(1, 2)), OUT_OF_RANGE, OK)
        return Result(convert(np.clip(sums, low, high)), statuses, None)

    def error_scales(self, probes: Floats) -> Floats:
        return self.spans

    def clearance(self, sums: Floats) -> Floats:
        return np.asarray(np.abs(sums[:, :, None] - self.limits).min(axis=2))

    def judge(self, max_error: Floats, changed_labels: float | None) -> float:
        return float((max_error / self.spans).max())

    def tables(
        self, limits: Array | None, c_type: str, scaling: list[TableField]
    ) -> list[ConstTable]:
        assert limits is not None
        fields = [TableField("low", c_type, limits[:, 0]), TableField("high", c_type, limits[:, 1])]
        clips = self.ranges.clips.astype(np.int64)
        if clips.any() and not clips.all():
            fields.append(TableField("clips_low", "uint32_t", clips[:, 0]))
            fields.append(TableField("clips_high", "uint32_t", clips[:, 1]))
        remarks = [
            f'"{name}": {low:.6g} to {high:.6g}'
            for name, (low, high) in zip(self.network.output_names, self.limits, strict=True)
        ]
        purpose = "The accepted range of each sum" + ", and its scaling to an output" * bool(
            scaling
        )
        return [ConstTable("outputs", f"{purpose}.", fields=fields + scaling, remarks=remarks)]


class Argmax(Head):
    """A score for each class."""

    template = "argmax"
    verbs = ("predict", "classify")
    sums_share_scale = True

    @property
    def classes(self) -> Classes:
        assert self.network.classes is not None
        return self.network.classes

    def finish(
        self, sums: Array, limits: Array | None, convert: Callable[[Array], Array]
    ) -> Result:
        return Result(
            self._scores(sums, convert), np.full(len(sums), OK), self.classes.choose(sums)
        )

    def _scores(self, sums: Array, convert: Callable[[Array], Array]) -> Array:
        return self.classes.scores(convert(sums))

    def error_scales(self, probes: Floats) -> Floats:
        return np.full(self.network.n_sums, float(np.abs(self.network.sums(probes)).max()) or 1.0)

    def clearance(self, sums: Floats) -> Floats:
        return np.broadcast_to(self.classes.margins(sums)[:, None] / 2, sums.shape)

    def judge(self, max_error: Floats, changed_labels: float | None) -> float:
        return (changed_labels or 0.0) if np.isfinite(max_error).all() else np.inf

    def tables(
        self, limits: Array | None, c_type: str, scaling: list[TableField]
    ) -> list[ConstTable]:
        shared = [field._replace(values=field.values[:1]) for field in scaling]
        return [ConstTable("outputs", "From a sum to a score.", fields=shared)] if shared else []


class Binary(Argmax):
    """One sum decides between two classes."""

    template = "binary"


class OneClass(Binary):
    """An input beyond its range is an outlier, which is the first class."""

    def beyond_range(self, sums: Array, statuses: Ints) -> tuple[Array, Ints]:
        is_outside = statuses == OUT_OF_RANGE
        mirrored = -sums - (1 if sums.dtype.kind == "i" else _TINY_SUM)
        turns = is_outside[statuses != INVALID_INPUT, None] & (sums >= 0)
        return np.where(turns, mirrored, sums), np.where(is_outside, OK, statuses)


class Vote(Argmax):
    """A sum for each pair of classes. A centre feeds only the sums of its own class."""

    template = "vote"
    outputs_are_sums = False

    def _scores(self, sums: Array, convert: Callable[[Array], Array]) -> Array:
        # Votes count the sums themselves, which converting could round to 0.
        return self.classes.scores(sums).astype(convert(sums[:0]).dtype)

    def tables(
        self, limits: Array | None, c_type: str, scaling: list[TableField]
    ) -> list[ConstTable]:
        pairs = np.array([self.classes.pairs_of(index) for index in range(self.network.n_outputs)])
        purpose = "For each class, its sums against the others."
        return [numbers("pairs", purpose, "uint16_t", pairs, is_parameter=False)]

    def center_runs(self) -> Sequence[int]:
        if self.network.n_centers:
            return self.classes.center_counts
        return [1] + [0] * (self.network.n_outputs - 1)


class Alarm(Head):
    """Its label is 1 for an anomaly, and 0 for a normal row."""

    template = "anomaly"
    verbs = ("novelty",)

    def finish(
        self, sums: Array, limits: Array | None, convert: Callable[[Array], Array]
    ) -> Result:
        return Result(convert(sums), np.full(len(sums), OK), (sums[:, 0] > 1).astype(np.int64))

    def errors(self, outputs: Array, exact: Floats) -> Floats:
        """Past the threshold they are shares of the score, which has no range."""
        return np.asarray(np.abs(outputs - exact) / np.maximum(exact, 1))

    def error_scales(self, probes: Floats) -> Floats:
        return np.ones(1)

    def clearance(self, sums: Floats) -> Floats:
        return np.asarray(np.where(sums < 1, 1 - sums, 0))

    def judge(self, max_error: Floats, changed_labels: float | None) -> float:
        return (changed_labels or 0.0) if np.isfinite(max_error).all() else np.inf

    def tables(
        self, limits: Array | None, c_type: str, scaling: list[TableField]
    ) -> list[ConstTable]:
        return []


_HEADS: dict[str, type[Head]] = {
    head.template: head for head in (Regression, Argmax, Binary, Vote, Alarm)
}


def head_of(network: Network, ranges: Ranges) -> Head:
    if network.classes and network.classes.one_class:
        return OneClass(network, ranges)
    return _HEADS[network.head](network, ranges)
