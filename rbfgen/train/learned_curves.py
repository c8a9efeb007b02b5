"""Input curves while they are learned: straight pieces whose widths and rises are both free.

A curve's parameters are the logarithms of each piece's share of the width and of the rise. So it
always rises, its ends stay where they are, and a narrow, steep piece can move onto a threshold.
"""

from collections.abc import Sequence

import numpy as np

from rbfgen.arrays import Array, Bools, Floats
from rbfgen.model.curve import Curve, Curves

# Enough for a threshold and the flats around it, and the C finds the piece in two comparisons.
N_PIECES = 4
_MIN_DISTINCT = 4
# The quartiles of a normal column are 1.35 deviations apart, and of an exponential one 1.1.
_MAX_SKEWED_SPREAD = 0.7
_MAX_EXTENSION = 0.5  # of a curve's rise, at each end; more would cost fixed point its bits
_NORMAL_QUANTILES = np.array([-2.5, -0.67, 0.0, 0.67, 2.5])  # with typical extremes at the ends


def usual_curves(inputs: Floats, allowed: Bools) -> Curves:
    """The curve that each standardised input is drawn towards, or None if it may have none.

    The knots are at quantiles. The curve makes a skewed input about normal, and is straight for
    any other.
    """
    pairs = zip(inputs.T, allowed, strict=True)
    return tuple(_usual_curve(column) if is_allowed else None for column, is_allowed in pairs)


def _usual_curve(column: Floats) -> Curve | None:
    distinct = np.unique(column)
    if len(distinct) < _MIN_DISTINCT:
        return None
    knots = np.quantile(distinct, np.linspace(0, 1, N_PIECES + 1))
    knots += 1e-3 * (np.linspace(knots[0], knots[-1], N_PIECES + 1) - knots)  # never too close
    is_skewed = knots[-2] - knots[1] < _MAX_SKEWED_SPREAD
    return Curve(knots, _NORMAL_QUANTILES if is_skewed else knots)


def in_raw_units(
    curve: Curve | None, mean: float, deviation: float, accepted: tuple[float, float]
) -> Curve:
    """A curve is flat past its ends, so its end pieces are drawn on towards the accepted limits."""
    assert curve is not None
    knots, values = mean + deviation * curve.knots, mean + deviation * curve.values
    slopes = (np.diff(values) / np.diff(knots))[[0, -1]]
    margins = np.array([knots[0] - accepted[0], accepted[1] - knots[-1]])
    steps = np.clip(margins, 0, _MAX_EXTENSION * np.ptp(values) / slopes) * [-1, 1]
    # An end that falls even a rounding error short of its limit costs the C another piece.
    knots[[0, -1]] += steps * (1 + 1e-6)
    values[[0, -1]] += steps * slopes
    return Curve(knots, values)


def is_straight(curve: Curve) -> bool:
    return bool(np.array_equal(curve.knots, curve.values))


def log_shares(curves: Sequence[Curve]) -> Floats:
    """The parameters, of shape (curves, 2, pieces): those of the widths, then of the rises."""
    logarithms = np.log(np.diff(_edges(curves)))
    return np.asarray(logarithms - logarithms.mean(axis=2, keepdims=True))


def _edges(curves: Sequence[Curve]) -> Floats:
    return np.reshape([(curve.knots, curve.values) for curve in curves], (-1, 2, N_PIECES + 1))


class LearnedCurves:
    """Some inputs through their curves, given the curves' parameters. A column is a data row."""

    def __init__(self, ends: Sequence[Curve], parameters: Floats, inputs: Array) -> None:
        edges = _edges(ends)
        lows, self._spans = edges[..., :1], edges[..., -1:] - edges[..., :1]
        shares = np.exp(parameters.reshape(-1, 2, N_PIECES))
        self._shares = shares / shares.sum(axis=2, keepdims=True)
        self._steps = self._spans * self._shares
        self._edges = np.concatenate([lows, lows + np.cumsum(self._steps, axis=2)], axis=2)
        edges, steps = self._edges.astype(inputs.dtype), self._steps.astype(inputs.dtype)
        # How much of each piece lies below the input: (curves, pieces, rows).
        self._ramps = inputs[:, None] - edges[:, 0, :-1, None]
        self._ramps /= steps[:, 0, :, None]
        self._ramps.clip(0, 1, out=self._ramps)
        self.values: Array = edges[:, 1, :1] + (steps[:, 1:] @ self._ramps)[:, 0]

    @property
    def curves(self) -> list[Curve]:
        return [Curve(knots, values) for knots, values in self._edges]

    def derivatives(self, rows: Array | slice, by_value: Array) -> Array:
        """Derivatives by the values, (curves, rows), to those by the parameters, by rows."""
        ramps = self._ramps[:, :, rows]
        dtype = ramps.dtype
        slopes = (self._steps[:, 1] / self._steps[:, 0]).astype(dtype)
        passed = (ramps[:, :-1] >= 1).astype(dtype)
        slope = slopes[:, :1] + (np.diff(slopes)[:, None] @ passed)[:, 0]
        # A piece grows at the expense of all the others.
        mixing = self._steps[..., None] * (np.eye(N_PIECES) - self._shares[:, :, None])
        result = mixing.astype(dtype) @ ramps[:, None]
        result[:, 0] *= -(slope * by_value)[:, None]
        result[:, 1] *= by_value[:, None]
        return np.asarray(result.reshape(-1, ramps.shape[2]))
