"""How far a network can stray, within each cell of a lattice, from interpolating its corners.

Over a width h, a function strays from its chord by at most h^2 / 8 times its second derivative,
or by h / 4 times the range of its slope. In a cell, the strays along the axes add up.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rbfgen.arrays import Floats, Ints
from rbfgen.lower.table_form.goal import spread_along
from rbfgen.model import Network
from rbfgen.model.curve import Curve
from rbfgen.portable import exp, log, matmul

_BLOCKS = 1024  # of cells, in each of which the curvature has one bound


class Interval(NamedTuple):
    low: Floats
    high: Floats

    @classmethod
    def of_corners(cls, values: Floats) -> "Interval":
        return cls(over_corners(np.minimum, values), over_corners(np.maximum, values))


def over_corners(choose: np.ufunc, values: Floats, but: int | None = None) -> Floats:
    """From a value at each point to one for each cell. The last axis is that of the sums."""
    for axis in range(values.ndim - 1):
        if axis != but:
            values = choose(np.delete(values, -1, axis), np.delete(values, 0, axis))
    return values


def network_strays(
    network: Network, slots: Ints, raw: Sequence[Floats], uncurved: Floats
) -> Floats:
    """`raw` has the lattice's values of each used input, and `uncurved` the sums at its points."""
    curves = [network.layer.curves[slot] if network.layer.curves else None for slot in slots]
    curved = [curve(each) if curve else each for curve, each in zip(curves, raw, strict=True)]
    strays = _layer_strays(network, slots, curved)
    for axis, curve in enumerate(curves):
        if curve:  # within a cell, a curved input runs ahead of the raw one or behind it
            slopes = _slopes(curve, Interval(raw[axis][:-1], raw[axis][1:]))
            lead = (slopes.high - slopes.low) * np.diff(raw[axis]) / 4
            share = lead / np.maximum(np.diff(curved[axis]), lead + 1e-300)
            rises = over_corners(np.maximum, np.abs(np.diff(uncurved, axis=axis)), but=axis)
            strays += rises * spread_along(share, axis, uncurved.ndim)
    corners = Interval.of_corners(uncurved)
    for index, curve in enumerate(network.output_curves):
        if curve:
            low, high, off = corners.low[..., index], corners.high[..., index], strays[..., index]
            slopes = _slopes(curve, Interval(low - off, high + off))
            strays[..., index] = slopes.high * off + (slopes.high - slopes.low) * (high - low) / 4
    return strays


def _layer_strays(network: Network, slots: Ints, points: Sequence[Floats]) -> Floats:
    """Each centre's second derivative along an input is bounded by its distance from a block."""
    layer, n_blocks = network.layer, round(math.pow(_BLOCKS, 1 / len(points)))
    sizes = [-(-(len(each) - 1) // n_blocks) for each in points]  # of a block, in cells
    edges = [np.append(each[:-1:size], each[-1]) for each, size in zip(points, sizes, strict=True)]
    low, high = (
        np.stack(np.meshgrid(*(each[part] for each in edges), indexing="ij"), axis=-1)
        for part in (slice(-1), slice(1, None))
    )
    matrix = layer.matrix[slots]
    # For each input and centre: how many widths one unit of the input is.
    steepness = np.sqrt(np.square(matrix[:, None] * layer.inverse_widths).sum(axis=2))
    steepness = np.broadcast_to(steepness, (len(slots), layer.n_centers))
    middles = matmul(((low + high) / 2 - layer.offset[slots]).reshape(-1, len(slots)), matrix)
    distances = np.sqrt(layer.squared_distances(middles))
    radii = matmul((high - low).reshape(-1, len(slots)) / 2, steepness)
    near = Interval(np.maximum(distances - radii, 0), distances + radii)

    strays = np.zeros((*(len(each) - 1 for each in points), network.n_sums))
    blocks = np.ix_(*(np.arange(n) // size for n, size in zip(strays.shape, sizes, strict=False)))
    for axis, widths in enumerate(map(np.diff, points)):
        shortest = widths[widths > 0].min(initial=1e300) * steepness[axis]
        curvature = _curvature(network.basis, near, shortest) * np.square(steepness[axis])
        by_block = matmul(curvature, np.abs(network.dense_weights)).reshape(*low.shape[:-1], -1)
        strays += by_block[blocks] * spread_along(np.square(widths) / 8, axis, strays.ndim)
    return strays


def _curvature(basis: str, distance: Interval, shortest: Floats) -> Floats:
    """The most that a basis function's second derivative can be, in any direction."""
    s = np.square(distance.low)
    if basis == "gaussian":  # max(1, |s - 1|) exp(-s / 2), whose second peak is at s = 3
        beyond = np.maximum(s, 3)
        return np.asarray(np.maximum(exp(-s / 2), (beyond - 1) * exp(-beyond / 2)))
    if basis == "thin_plate":
        # At most |log s| + 3, which has no bound at the centre. But a chord strays by at most a
        # quarter of its length times the integral of that, and the integral has one.
        far = 2 * log(np.maximum(distance.high, 1))
        return 2 * (5 + far + 2 * log(2 / np.clip(shortest, 1e-100, 2)))
    return np.asarray((1 if basis == "multiquadric" else 2 / (1 + s)) / np.sqrt(1 + s))


def _slopes(curve: Curve, over: Interval) -> Interval:
    """They are at their least and greatest at an end, at a knot or where a cubic inflects."""
    turns = [np.nextafter(curve.knots, -np.inf), curve.knots, np.nextafter(curve.knots, np.inf)]
    if curve.slopes is not None:
        square, cube = curve.coefficients[:, 2:].T
        t = np.divide(-square, 3 * cube, out=np.zeros_like(cube), where=cube != 0)
        turns.append(curve.knots[:-1] + np.clip(t, 0, 1) * np.diff(curve.knots))
    at_ends = curve.slope(np.array(over))
    low, high = at_ends.min(axis=0), at_ends.max(axis=0)
    places = np.concatenate(turns)
    for place, slope in zip(places, curve.slope(places), strict=True):
        inside = (over.low < place) & (place < over.high)
        np.minimum(low, slope, out=low, where=inside)
        np.maximum(high, slope, out=high, where=inside)
    return Interval(low, high)
