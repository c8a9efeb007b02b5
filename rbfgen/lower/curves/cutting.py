"""A curve cut into pieces that start on the numbers which a function can be given."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rbfgen.arrays import Bools, Floats
from rbfgen.lower.interface import to_float32
from rbfgen.lower.piecewise.pieces import Pieces, horner, powers
from rbfgen.model.curve import Curve

# Two cubics that are this close at four even steps are 1.64 times as close all the way between.
_NODES, _LEBESGUE_CONSTANT = np.arange(4) / 3, 1.64
_TINY = float(np.finfo(np.float32).tiny)


class Line(NamedTuple):
    """x * gain + shift"""

    gain: float
    shift: float = 0.0

    def __call__(self, x: Floats) -> Floats:
        return x * self.gain + self.shift


@dataclass(frozen=True)
class Cut:
    """Exact polynomials, each in a t that goes from 0 to 1 between two edges."""

    edges: Floats
    polynomials: Floats  # (pieces, degree + 1), the constant first

    def halved(self, which: Bools) -> "Cut":
        """With those pieces split at the whole number nearest their middles."""
        middles = np.floor((self.edges[:-1] + self.edges[1:]) / 2)
        edges = np.unique(np.append(self.edges, middles[which]))
        owners = np.searchsorted(self.edges, edges[:-1], side="right") - 1
        starts, widths = self.edges[owners], np.diff(self.edges)[owners]
        offsets, stretches = (edges[:-1] - starts) / widths, np.diff(edges) / widths
        return Cut(edges, _substituted(self.polynomials[owners], offsets, stretches))

    def rounded(self, unit: float, bits: int) -> Pieces:
        """A position is an edge's number over `unit`, which is a power of two."""
        return Pieces.through(self.edges / unit, self.polynomials[:, None], bits)

    def error(self, pieces: Pieces) -> float:
        """The most that the C's arithmetic on these `pieces` can differ from the polynomials."""
        knots = pieces.knots
        positions = knots.starts[:, None] + knots.widths[:, None] * _NODES
        stored = pieces.ideal(np.arange(len(knots))[:, None], positions)[..., 0]
        apart = np.abs(stored - horner(self.polynomials[:, None], _NODES)).max(axis=1)
        factor = _LEBESGUE_CONSTANT if pieces.degree > 1 else 1.0
        return float((factor * apart + pieces.noise[:, 0]).max())

    def of_degree(self, degree: int) -> "Cut":
        missing = degree + 1 - self.polynomials.shape[1]
        return replace(self, polynomials=np.pad(self.polynomials, [(0, 0), (0, missing)]))


def cut_at_integers(curve: Curve, to_integer: Line, to_value: Line, span: int) -> Cut:
    """For the integers from 0 to `span`."""
    knots = to_integer(curve.knots)
    # A knot such as 0.3 at scale 10 means 3, however it is rounded.
    slack = 1e-14 * (np.abs(knots) + abs(to_integer.shift))
    starts = np.append(np.ceil(knots - slack)[:-1], np.floor(knots + slack)[-1] + 1)
    edges = np.clip([0, *starts, span + 1], 0, span + 1)
    return _cut(curve, knots, to_value, edges, np.diff(edges) > 1)


def cut_at_floats(curve: Curve, to_float: Line, to_value: Line, low: float, high: float) -> Cut:
    """For the float32 numbers from `low` to `high`."""
    knots = to_float(curve.knots)
    nearest = to_float32(np.clip(knots, -3e38, 3e38)).astype(np.float64)
    is_short = np.append(nearest[:-1] < knots[:-1], nearest[-1] <= knots[-1])
    end = float(_next_float(np.array(high)))
    edges = np.clip([low, *np.where(is_short, _next_float(nearest), nearest), end], low, end)
    return _cut(curve, knots, to_value, edges, _next_float(edges[:-1]) < edges[1:])


def steepest_slopes(curve: Curve, low: float, high: float) -> tuple[Floats, Floats]:
    """For each piece that reaches between the limits: a bound on its slope, and its largest |x|."""
    left, right = curve.knots[:-1], curve.knots[1:]
    slopes = np.diff(curve.values) / (right - left)
    if curve.slopes is not None:  # a parabola stays below the greatest of its Bezier points
        first, last = curve.slopes[:-1], curve.slopes[1:]
        slopes = np.maximum.reduce([first, last, 3 * slopes - first - last])
    reached = (right >= low) & (left <= high)
    sizes = np.maximum(-np.maximum(left, low), np.minimum(right, high))
    return slopes[reached], sizes[reached]


def _cut(curve: Curve, knots: Floats, to_value: Line, edges: Floats, has_slope: Bools) -> Cut:
    """`edges` bound the flat part below the curve, each of its pieces, and the flat part above.

    A piece that holds one number has no slope, which could be too steep to store.
    """
    polynomials = np.pad(curve.coefficients, [(1, 1), (0, 0)])
    polynomials[[0, -1], 0] = curve.values[[0, -1]]
    polynomials *= to_value.gain
    polynomials[:, 0] += to_value.shift
    kept = np.diff(edges) > 0
    starts, widths = np.append(0, knots)[kept], np.pad(np.diff(knots), 1, constant_values=np.inf)
    offsets = (edges[:-1][kept] - starts) / widths[kept]
    stretches = (np.diff(edges) * has_slope)[kept] / widths[kept]
    return Cut(np.unique(edges), _substituted(polynomials[kept], offsets, stretches))


def _substituted(polynomials: Floats, offsets: Floats, stretches: Floats) -> Floats:
    """Each p(offset + stretch * t), as a polynomial in t."""
    count = polynomials.shape[1]
    derivatives = [
        horner(polynomials[:, k:] * [math.comb(j, k) for j in range(k, count)], offsets)
        for k in range(count)
    ]
    return np.asarray(np.column_stack(derivatives) * powers(stretches, count - 1))


def _next_float(values: Floats) -> Floats:
    """The float32 after each, passing over the subnormal ones."""
    after = np.nextafter(values.astype(np.float32), np.float32(np.inf)).astype(np.float64)
    return np.where(np.abs(after) < _TINY, np.where(values < 0, 0.0, _TINY), after)
