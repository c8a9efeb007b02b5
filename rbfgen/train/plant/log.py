"""A plant's log in standardised units: its unbroken runs, its folds and its columns' ranges."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rbfgen.arrays import Bools, Floats, Ints, are_whole
from rbfgen.errors import InputError
from rbfgen.model import Column
from rbfgen.model.columns import accepted_limits, clip_limits
from rbfgen.model.hold_out import HoldOut, of_windows
from rbfgen.model.ranges import with_input_ranges, with_output_ranges
from rbfgen.model.series import last_outputs
from rbfgen.train.examples import Examples
from rbfgen.train.problem import moments

_MAX_CELLS = 1_000_000  # runs times steps, as short runs are padded to the longest
_MIN_SATURATED_ROWS = 5
_NEAR_THE_END = 0.01  # of the span


@dataclass(frozen=True, eq=False)
class Runs:
    """Stretches of the log to simulate side by side, each from its own measured past."""

    table: Ints  # (runs, steps): the row of each step, and -1 after the end of a run

    @cached_property
    def filled(self) -> Bools:
        return self.table >= 0

    @cached_property
    def rows(self) -> Ints:
        """Run after run. Whatever is computed for the steps comes in this order."""
        return self.table[self.filled]

    @cached_property
    def ages(self) -> Ints:
        """For each step, how many came before it in its run."""
        return np.nonzero(self.filled)[1]

    @cached_property
    def distinct_rows(self) -> Ints:
        return np.unique(self.rows)

    @property
    def steps(self) -> int:
        return int(self.table.shape[1])


class Log:
    def __init__(self, examples: Examples, time_ordered: bool) -> None:
        self.lags, self.n_outputs = examples.lags, len(examples.outputs)
        self.width = len(examples.inputs) // self.lags  # of one sample
        if len(examples.X) < (least := 3 * self.lags + 10):
            raise InputError(
                f"{len(examples.X):,} rows with a past are too few to train on some and run free "
                f"on others: --lags {self.lags} needs {least:,}. Record more, or give fewer lags."
            )
        self.breaks = _breaks(examples)
        times = np.cumsum(1 + self.lags * self.breaks)
        # A row and its past are a window, which must not overlap one on the other side of a split.
        self.hold_out = of_windows(
            times, self.lags + 1, np.zeros_like(times), examples.groups, time_ordered
        )
        self.examples = replace(examples, hold_out=self.hold_out)
        if not examples.is_imitation:
            self.examples = _with_ranges(self.examples, self.hold_out)

        weights = examples.sample_weight
        self.weights = np.ones(len(times)) if weights is None else weights / weights.max()
        # A column has the same units at every lag, so that a prediction can be fed back as it is.
        mean, spread = moments(examples.X[:, : self.width], self.weights)
        self.offset, self.spread = np.tile(mean, self.lags), np.tile(spread, self.lags)
        self.output_mean = mean[-self.n_outputs :]
        self.output_spread = spread[-self.n_outputs :]
        self.X = (examples.X - self.offset) / np.where(self.spread, self.spread, np.inf)
        self.y = self.standardised(examples.y)
        self.limits = self.standardised(accepted_limits(self.examples.outputs))
        # The places of the outputs in a row of X, newest first.
        self.fed_back = np.arange(self.X.shape[1]).reshape(self.lags, -1)[:, -self.n_outputs :]
        self.changes = self.y - self.X[:, self.fed_back[0]]

    def standardised(self, outputs: Floats) -> Floats:
        spread = np.where(self.output_spread, self.output_spread, np.inf)
        return np.asarray((outputs - self.output_mean) / spread)

    def raw(self, outputs: Floats) -> Floats:
        return np.asarray(outputs * self.output_spread + self.output_mean)

    def mean_squares(self, predicted: Floats, rows: Ints) -> Floats:
        """Of each output's errors."""
        return np.asarray(np.average(np.square(predicted - self.y[rows]), 0, self.weights[rows]))

    def runs(self, chosen: Bools, steps: int, max_rows: int, overlapping: bool = False) -> Runs:
        """The chosen rows as runs of up to `steps`; an even spread of them, if they are too many.

        Overlapping runs start twice as often, so that no row is seen only just after a start.
        """
        rows = np.flatnonzero(chosen)
        is_first = self.breaks[rows] | (np.diff(rows, prepend=-2) > 1)
        firsts, stretch = np.flatnonzero(is_first), np.cumsum(is_first) - 1
        ages = np.arange(len(rows)) - firsts[stretch]
        left = np.diff(firsts, append=len(rows))[stretch] - ages
        starts = np.flatnonzero(ages % max(1, steps // 2 if overlapping else steps) == 0)
        lengths = np.minimum(left[starts], steps)
        share = min(1, max_rows / lengths.sum(), _MAX_CELLS / (lengths.max() * len(starts)))
        kept = np.linspace(0, len(starts) - 1, max(1, int(share * len(starts)))).astype(np.int64)
        step = np.arange(lengths[kept].max())
        return Runs(np.where(step < lengths[kept, None], rows[starts[kept], None] + step, -1))

    @cached_property
    def memory(self) -> int:
        """The steps after which the slowest output's autocorrelation has fallen to a half."""
        steps = 1
        while steps < len(self.y) // 2:
            moved = np.square(self.y[steps:] - self.y[:-steps]).mean(axis=0)
            if (moved >= self.y.var(axis=0)).all():
                break
            steps += 1 + steps // 8
        return steps

    def clipped_where_saturated(self) -> Iterator[tuple[int, Column]]:
        """Each output that comes to rest at exactly its highest or lowest value, made to clip."""
        for index, column in enumerate(self.examples.outputs):
            if column.clips or column.low == column.high:
                continue
            values = self.examples.y[:, index]
            ends = zip((column.low, column.high), column.accepted, strict=True)
            limits = tuple(end if self._rests_at(values, end) else limit for end, limit in ends)
            if limits != column.accepted:
                yield index, replace(column, accepted=limits, clips=True)

    def _rests_at(self, values: Floats, end: float) -> bool:
        """A sensor at full scale piles its rows on one value, with few just short of it."""
        distances = np.abs(values - end)
        at_end = distances == 0
        arrives = (at_end[1:] & ~at_end[:-1] & ~self.breaks[1:]).any()
        near = max(_NEAR_THE_END * np.ptp(values), distances[~at_end].min(initial=np.inf))
        just_short = np.count_nonzero(~at_end & (distances <= near))
        return bool(arrives and at_end.sum() >= max(_MIN_SATURATED_ROWS, just_short))


def _breaks(examples: Examples) -> Bools:
    """The rows whose past is not the row before them, moved on by one sample."""
    X, y, lags = examples.X, examples.y, examples.lags
    width = X.shape[1] // lags
    measured = np.clip(last_outputs(X[1:], lags, y.shape[1]), *clip_limits(examples.outputs))
    follows = (X[1:, width:] == X[:-1, :-width]).all(axis=1)
    # Another network's answers can differ in the last bits from those that it fed back.
    follows &= (np.abs(measured - y[:-1]) <= 1e-9 * np.ptp(y, axis=0)).all(axis=1)
    if examples.groups is not None:
        follows &= np.diff(examples.groups) == 0
    return np.asarray(np.r_[True, ~follows])


def _with_ranges(examples: Examples, hold_out: HoldOut) -> Examples:
    """One range for a column at every lag, which takes any prediction that may be fed back."""
    width, n_outputs = len(examples.inputs) // examples.lags, len(examples.outputs)
    outputs = with_output_ranges(examples.outputs, examples.y, 0.0, hold_out)
    samples = examples.X.reshape(-1, width)
    sample = [
        Column(column.name, values.min(), values.max(), are_whole(values))
        for column, values in zip(examples.inputs, samples.T, strict=False)
    ]
    sample = list(with_input_ranges(sample, examples.X[:, :width], hold_out))
    for place, output in enumerate(outputs, width - n_outputs):
        ends = sample[place].accepted + output.accepted
        sample[place] = replace(sample[place], accepted=(min(ends), max(ends)))
    inputs = tuple(
        replace(sample[place % width], name=column.name)
        for place, column in enumerate(examples.inputs)
    )
    return replace(examples, inputs=inputs, outputs=outputs)
