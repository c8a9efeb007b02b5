"""A rising function of one value, in a few pieces."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from rbfgen.arrays import Floats, Ints
from rbfgen.errors import InputError
from rbfgen.model.limits import MAX_CURVE_PIECES, check_count, frozen_array

_BISECTIONS = 50


@dataclass(frozen=True, eq=False)
class Curve:
    """It takes `values` at the `knots`, and is constant beyond the first and the last.

    Between knots it is straight, or with `slopes` the cubic that has those slopes at the knots.
    """

    knots: Floats
    values: Floats
    slopes: Floats | None = None

    def __post_init__(self) -> None:
        count = frozen_array("knots", self.knots).size
        check_count("pieces in a curve", count - 1, MAX_CURVE_PIECES)
        for name in ("knots", "values", "slopes")[: 2 + (self.slopes is not None)]:
            object.__setattr__(self, name, frozen_array(name, getattr(self, name), (count,)))
        widths, rises = np.diff(self.knots), np.diff(self.values)
        if count < 2 or not ((widths > 0).all() and (rises >= 0).all() and rises.any()):
            raise InputError("a curve needs rising knots, and values that rise and never fall.")
        if self.slopes is not None:
            # Slopes of up to three times the chord's keep a cubic monotone (Fritsch and Carlson).
            ends = np.array([self.slopes[:-1], self.slopes[1:]]) * widths
            if (ends < 0).any() or (ends > 3.000001 * rises).any():
                raise InputError("a curve's slopes must be from 0 to 3 times those of its pieces.")

    @cached_property
    def coefficients(self) -> Floats:
        """Each piece's polynomial in t, which goes from 0 to 1 across it; the constant first."""
        starts, rises = self.values[:-1], np.diff(self.values)
        if self.slopes is None:
            return np.column_stack([starts, rises])
        left, right = self.slopes[:-1] * np.diff(self.knots), self.slopes[1:] * np.diff(self.knots)
        return np.column_stack(
            [starts, left, 3 * rises - 2 * left - right, left + right - 2 * rises]
        )

    def __call__(self, x: Floats) -> Floats:
        piece, t = _locate(self.knots, x)
        return _polynomial(self.coefficients[piece], t)

    def slope(self, x: Floats) -> Floats:
        piece, t = _locate(self.knots, x)
        derivative = self.coefficients[:, 1:] * np.arange(1, self.coefficients.shape[1])
        inside = (self.knots[0] <= x) & (x <= self.knots[-1])
        return np.asarray(inside * _polynomial(derivative[piece], t) / np.diff(self.knots)[piece])

    def inverse(self, values: Floats) -> Floats:
        """An x that gives each value, or the nearest value that the curve takes."""
        piece = np.clip(np.searchsorted(self.values, values) - 1, 0, len(self.knots) - 2)
        t, polynomials = np.zeros(np.shape(values)), self.coefficients[piece]
        for halvings in range(1, _BISECTIONS):
            t += 0.5**halvings * (_polynomial(polynomials, t + 0.5**halvings) <= values)
        return np.asarray(self.knots[piece] + t * np.diff(self.knots)[piece])


# One for each column, with None where it is left as it is; or empty, if all of them are.
Curves: TypeAlias = tuple[Curve | None, ...]


def checked_curves(curves: Sequence[Curve | None], n_columns: int) -> Curves:
    if len(curves) not in (0, n_columns):
        raise InputError(f"there are {len(curves)} curves for {n_columns} columns.")
    return tuple(curves) if any(curves) else ()


def through_curves(curves: Curves, rows: Floats, *, backwards: bool = False) -> Floats:
    """Each column, along the last axis, through its curve."""
    result = np.array(rows, np.float64) if curves else rows
    for index, curve in enumerate(curves):
        if curve:
            result[..., index] = (curve.inverse if backwards else curve)(result[..., index])
    return result


def curve_slopes(curves: Curves, rows: Floats) -> Floats:
    slopes = np.ones_like(rows)
    for index, curve in enumerate(curves):
        if curve:
            slopes[..., index] = curve.slope(rows[..., index])
    return slopes


def _locate(knots: Floats, x: Floats) -> tuple[Ints, Floats]:
    """The piece that each x is in, and how far across it."""
    held = np.clip(x, knots[0], knots[-1])
    piece = np.clip(np.searchsorted(knots, held, side="right") - 1, 0, len(knots) - 2)
    return piece, (held - knots[piece]) / np.diff(knots)[piece]


def _polynomial(coefficients: Floats, t: Floats) -> Floats:
    total = coefficients[..., -1]
    for power in reversed(range(coefficients.shape[-1] - 1)):
        total = total * t + coefficients[..., power]
    return np.asarray(total)
