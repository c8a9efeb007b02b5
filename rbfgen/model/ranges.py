"""The range of each column within which the data support an answer."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from rbfgen.arrays import Floats, Ints
from rbfgen.model.columns import Column, describe_columns
from rbfgen.model.curve import Curves
from rbfgen.model.hold_out import HoldOut

# The share of new rows that may fall outside. It is 1 %, or 0.1 % from a thousand rows on, less a
# factor of three for tails that are heavier than the exponential which is fitted to them.
_REFUSED_SHARE, _REFUSED_SHARE_OF_MANY, _MANY_ROWS = 0.003, 0.0003, 1000
# Two tails are fitted: the 8 farthest rows but at most 1 in 2, and the 24 but at most 1 in 6. The
# short one shows a heavy tail, and the long one gives a steadier figure.
_TAIL_SIZES = ((8, 2), (24, 6))
_HEAVINESS = (0.6, 3.0)  # by simulation, on uniform, normal, lognormal and Student samples
_MAX_MARGIN = 6.0  # in spans: beyond it, fixed point would have too few bits left for the data
_SWEEP_MARGIN = 0.02  # of the outer quarter of a sweep, so 0.5 % of an even one
_MIN_OUTPUT_MARGIN = 0.02  # in spans: a steep end of a curve moves this far within a sweep's margin


def with_input_ranges(
    columns: Sequence[Column], X: Floats, hold_out: HoldOut
) -> tuple[Column, ...]:
    n_ends = 2 * max(1, sum(column.low < column.high for column in columns))
    return tuple(
        _widened(column, _margins(values, hold_out, index, n_ends))
        for index, (column, values) in enumerate(zip(columns, X.T, strict=True))
    )


def with_output_ranges(
    columns: Sequence[Column], y: Floats, errors: Floats | float, hold_out: HoldOut
) -> tuple[Column, ...]:
    """A prediction may pass the ends of the data by as much as `errors`, the model's worst."""
    widened = []
    for column, values, error in zip(
        columns, y.T, np.broadcast_to(errors, len(columns)), strict=True
    ):
        margins = _margins(values, hold_out, None, 2 * len(columns))
        margins = np.maximum(margins, _MIN_OUTPUT_MARGIN * column.span)
        margins += min(error, column.span / 4)
        widened.append(column if column.clips else _widened(column, margins))
    return tuple(widened)


def within_curves(outputs: Sequence[Column], curves: Curves) -> tuple[Column, ...]:
    """An output that comes through a curve can only take its values, and so keeps its sign."""
    narrowed = list(outputs)
    for index, (column, curve) in enumerate(zip(outputs, curves, strict=False)):
        if curve:  # it is constant past its ends, so those two values would hide an overrun
            limits = np.clip(column.accepted, curve.values[1], curve.values[-2])
            narrowed[index] = replace(column, accepted=tuple(limits))
    return tuple(narrowed)


def covering(columns: Sequence[Column], values: Floats) -> tuple[Column, ...]:
    """The columns grown to hold more rows, with the margins that they had."""
    grown = []
    for old, new in zip(columns, describe_columns(values), strict=True):
        low, high = min(old.low, new.low), max(old.high, new.high)
        accepted = old.accepted[0] - (old.low - low), old.accepted[1] + (high - old.high)
        column = replace(old, low=low, high=high, whole=old.whole and new.whole, accepted=accepted)
        grown.append(old if old.clips else column)
    return tuple(grown)


def _widened(column: Column, margins: Floats) -> Column:
    if column.low == column.high or column.categories:
        return column
    below, above = np.minimum(margins, _MAX_MARGIN * column.span)
    return replace(column, accepted=(column.low - _round_up(below), column.high + _round_up(above)))


def _round_up(margin: float) -> float:
    """To two digits: it is an estimate, and the header shows it."""
    step = 10.0 ** (np.floor(np.log10(margin)) - 1) if margin > 1e-300 else 1.0
    return float(np.ceil(margin / step - 1e-9) * step)


def _margins(values: Floats, hold_out: HoldOut, index: int | None, n_ends: int) -> Floats:
    """Below the lowest value and above the highest. All `n_ends` ends share the refused rows."""
    share = (_REFUSED_SHARE if len(values) < _MANY_ROWS else _REFUSED_SHARE_OF_MANY) / n_ends
    levels = hold_out.design.levels.get(-1 if index is None else index)
    margins = []
    for outwards in (-values, values):
        margin = _sweep_margin(outwards)
        if levels is not None:  # only the scatter of the last level's readings
            at_end = outwards[levels == levels[outwards.argmax()]]
            margin += min(_tail_margin(at_end, share), 3 * float(np.ptp(at_end)))
        elif not hold_out.design.grid:
            tail = _heaviness(outwards) * _tail_margin(outwards, share)
            margin += max(tail, _drift(outwards, hold_out.units, share))
        margins.append(margin)
    return np.array(margins)


def _sweep_margin(values: Floats) -> float:
    """A small margin, from the steps at the upper end: on a log scale the two ends differ."""
    distinct = np.unique(values)
    count = min(len(distinct) - 1, max(1, len(distinct) // 4))
    quarter = float(distinct[-1] - distinct[-1 - count])
    return quarter * min(_SWEEP_MARGIN, 1 / max(1, count))


def _tail_margin(values: Floats, share: float) -> float:
    """How far above the largest value only `share` of new values lie, if the tail is exponential.

    A new value passes the largest of n once in n + 1 times. If the k largest pass the next by a
    total of t, it passes the largest by more than m with a further chance of (1 + m / t) ** -k.
    That allows for the doubt in a tail seen so few times.
    """
    odds = max(1.0, 1 / ((len(values) + 1) * share))
    descending = np.sort(values)[::-1]
    sizes = {min(size, len(values) // part) for size, part in _TAIL_SIZES} - {0}
    return max(
        (float((descending[:k] - descending[k]).sum() * (odds ** (1 / k) - 1)) for k in sizes),
        default=0.0,
    )


def _heaviness(values: Floats) -> float:
    """How much further the tail reaches beyond the upper quartile than a normal sample's would."""
    median, quartile, highest = np.quantile(values, [0.5, 0.75, 1])
    if quartile == median:
        return 1.0
    normal_reach = NormalDist().inv_cdf(1 - 0.5 / len(values)) / NormalDist().inv_cdf(0.75)
    return float(np.clip((highest - median) / (quartile - median) / normal_reach, *_HEAVINESS))


def _drift(values: Floats, units: Ints | None, share: float) -> float:
    """The tail margin of the peaks of blocks or groups, whose own rows are not independent."""
    if units is None:
        return 0.0
    peaks = np.full(units.max() + 1, -np.inf)
    np.maximum.at(peaks, units, values)
    peaks = peaks[np.isfinite(peaks)]
    # A few units would suggest any drift at all, so allow no more than half of the span.
    return min(_tail_margin(peaks, share), float(np.ptp(values)) / 2)
