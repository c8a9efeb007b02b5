"""Limits on every activation and its error, over a partition of the accepted inputs.

The guaranteed bound on |C - model| is built in four steps.

1. Distances. Along an axis, the chip's distance in widths differs from the exact u by at most
   relative * |u| + d. The first part is the rounding of the inverse width; d adds up that of the
   input, any projection, the centre and the product. By the triangle inequality, the chip's r is
   within relative * r + absolute of the exact r, where `absolute` is the norm of the d. This is a
   `Deviation`.
2. Activations. Over a box of inputs, both values of r lie in a known interval. With
   f(r) = 2 ** -(r * r), the mean value theorem limits the change in f to
   (absolute * max |f'(r)| + relative * max |r * f'(r)|) / (1 - relative). Each of those functions
   has one peak, so the maxima are exact. `activation_errors` adds the error of the table, of
   rounding down, and of skipping far centres.
3. Sums. In a box, a sum's error is at most that of each activation times its stored weight, plus
   the most that the rounding of the weights and the bias can add. See `SumProblem.bound`.
4. All inputs. `partition` cuts the accepted inputs into boxes. The bound is the worst box's, plus
   the rounding of the output. With few inputs, the boxes stop far centres from counting together.
   With many they cannot, and the bound is loose.

An output's curve multiplies the bound by its steepest slope. tests/lower/test_bound.py searches
random models for an input that breaks the bound.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.lower.fixed.exponential import Exponential
from rbfgen.lower.geometry import Geometry
from rbfgen.portable import exp2, matmul

_LN2 = math.log(2)
_STEEPEST = math.sqrt(0.5 / _LN2)  # where 2 ** -(r * r) falls fastest
_WORK = 2_000_000  # boxes times centres times axes
_MAX_BOXES = 1024


@dataclass(frozen=True)
class Deviation:
    """How far each centre's computed t can be from the exact t = r ** 2.

    It is within `t` of the square of a number that is within r * relative + absolute of r.
    """

    relative: Floats
    absolute: Floats
    t: Floats


@dataclass(frozen=True)
class Partition:
    """Boxes that cover every accepted z, and each centre's least and greatest r in each box."""

    nearest: Floats  # (boxes, centres)
    farthest: Floats

    @cached_property
    def peak(self) -> Floats:
        """The greatest exact activation."""
        return exp2(-np.square(self.nearest))

    @cached_property
    def floor(self) -> Floats:
        return exp2(-np.square(self.farthest))


def partition(geometry: Geometry, importance: Floats) -> Partition:
    """Keep halving the boxes in which the most weight can be active at once."""
    most = min(_MAX_BOXES, _WORK // geometry.centers.size)
    inverse_widths = np.broadcast_to(geometry.inverse_widths, geometry.centers.shape)
    sharpness = matmul(importance, inverse_widths) + 1e-300
    low, high = (edge[None] for edge in geometry.box)
    found = _radii(geometry, low, high)
    while len(low) < most:
        count = min(most - len(low), max(1, len(low) // 2))
        ranked = np.argsort(-matmul(exp2(-np.square(found.nearest) / 2), importance), kind="stable")
        split, kept = ranked[:count], ranked[count:]
        longest = ((high[split] - low[split]) * sharpness).argmax(axis=1)
        along = np.arange(geometry.n_axes) == longest[:, None]
        middle = (low[split] + high[split]) / 2
        new_low = np.vstack([low[split], np.where(along, middle, low[split])])
        new_high = np.vstack([np.where(along, middle, high[split]), high[split]])
        new = _radii(geometry, new_low, new_high)
        low, high = np.vstack([low[kept], new_low]), np.vstack([high[kept], new_high])
        found = Partition(
            np.vstack([found.nearest[kept], new.nearest]),
            np.vstack([found.farthest[kept], new.farthest]),
        )
    return found


def _radii(geometry: Geometry, low: Floats, high: Floats) -> Partition:
    below = (low[:, None] - geometry.centers) * geometry.inverse_widths
    above = (geometry.centers - high[:, None]) * geometry.inverse_widths
    nearest = np.maximum(np.maximum(below, above), 0)
    return Partition(
        np.linalg.norm(nearest, axis=2), np.linalg.norm(np.minimum(below, above), axis=2)
    )


def activation_errors(
    boxes: Partition, deviation: Deviation, stage: Exponential | None, cutoff: float | None
) -> Floats:
    """The most that each computed activation can differ from the exact one, in each box.

    With no `stage`, the exponential itself is exact.
    """
    relative, absolute = deviation.relative, deviation.absolute
    least = np.maximum(boxes.nearest * (1 - relative) - absolute, 0)
    most = boxes.farthest * (1 + relative) + absolute

    def slope(r: Floats) -> Floats:
        return np.asarray(2 * _LN2 * r * exp2(-r * r))

    # The mean value theorem, with r at most (the point between + absolute) / (1 - relative).
    steepest = np.clip(_STEEPEST, least, most)
    weighted = np.clip(math.sqrt(2) * _STEEPEST, least, most)
    moved = (absolute * slope(steepest) + relative * weighted * slope(weighted)) / (1 - relative)

    if stage is None:
        return np.asarray(moved)
    peak = exp2(-np.square(least))
    growth = exp2(deviation.t + 2.0**-stage.fraction_bits) * (1 + stage.error)
    # Rounding down, which also covers the cut-off, loses at most one step or the whole value.
    errors = moved + peak * (growth - 1) + np.minimum(peak * growth, 1 / stage.amplitude)
    if cutoff is not None:
        errors = np.maximum(errors, np.minimum(boxes.peak, 2.0**-cutoff))
    return np.asarray(errors)
