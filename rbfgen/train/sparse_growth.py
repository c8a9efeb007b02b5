"""Adding to a sparse network the terms, weights, curves and centres that promise most.

A promise is the gain of one Newton step on the new part alone. It need only be rough, as pruning
takes back whatever does not pay after refinement.
"""

from dataclasses import replace

import numpy as np

from rbfgen.arrays import Array, Floats
from rbfgen.train.learned_curves import N_PIECES
from rbfgen.train.prices import Parts
from rbfgen.train.scaled_network import ScaledNetwork
from rbfgen.train.sparse_objective import Evaluation
from rbfgen.train.sparse_pruning import height_ratios

# These were chosen by validation error on public and generated tables, and none is critical.
_NEW_CURVES = 3
# How much the price of an input's first use counts against a new term, and against a new centre.
_TERM_ENTRY, _CENTER_ENTRY = 0.25, 0.05
_TERM_PLACES = 7  # tried for a new term, evenly between the limits of a centre
_TERM_INVERSE_WIDTHS = (0.15, 1.0)
_CENTER_INVERSE_WIDTHS = (0.5, 2.0)
_MAX_FIRST_TERMS = 4
_SEEDS = 6  # rows tried for each new centre
_ROWS = 1200  # on which new centres are chosen
_FIRST_WEIGHT = 1e-3  # not 0, which would mean that there is no such weight


def grow_sparse(
    at: Evaluation, n_centers: int, prices: Parts, rng: np.random.Generator
) -> ScaledNetwork:
    net = at.net
    # What a first use of each input costs, in terms.
    has_curve = np.array([bool(curve) for curve in net.curves])
    entry = ~net.used_axes * (prices.inputs + prices.curves * has_curve) / prices.terms
    if len(net):
        net = _with_curves(_with_weights(_with_terms(net, at, entry), at), at)
    net = _with_centers(net, at, n_centers, entry, rng)
    if net.family.linear:
        weights = net.weights.copy()
        weights[len(net) : -1][net.used_axes[:, None] & ~net.links[len(net) : -1]] = _FIRST_WEIGHT
        net = replace(net, weights=weights)
    return net


def _with_terms(net: ScaledNetwork, at: Evaluation, entry: Floats) -> ScaledNetwork:
    """Each centre gets the term that promises most."""
    size, points = len(net), at.points
    slopes = at.by_exponents(at.by_sums, at.design)
    curvatures = np.square(at.design[:size]) * (np.square(at.weights[:size]) @ at.sum_curvatures)
    squares = np.square(points)
    total = curvatures.sum(axis=1, keepdims=True, dtype=np.float64) + 1e-9
    z1, z2, z3, z4 = (
        curvatures @ power.T / total for power in (points, squares, squares * points, squares**2)
    )
    # A term at c takes q (z - c)² / 2 from the exponent, and the weights take back its mean.
    lows, highs = at.objective.limits
    c = np.linspace(lows, highs, _TERM_PLACES)[:, None]
    pull = slopes @ squares.T - 2 * c * (slopes @ points.T)
    pull -= slopes.sum(axis=1, keepdims=True) * (z2 - 2 * c * z1)
    spread = z4 - z2**2 - 4 * c * (z3 - z1 * z2) + 4 * c**2 * (z2 - z1**2)
    curvature = total * np.maximum(spread, 0) + 4
    gains = np.square(np.maximum(pull, 0)) / curvature * ~net.terms / (1 + entry * _TERM_ENTRY)
    places, axes = np.divmod(gains.transpose(1, 0, 2).reshape(size, -1).argmax(axis=1), len(points))
    best = (places, np.arange(size), axes)
    places, index, axes = (each[gains[best] > 0] for each in best)
    squared = 2 * pull[places, index, axes] / curvature[places, index, axes]
    by_both, centers = net.by_both.copy(), net.centers.copy()
    by_both[index, axes] = np.log(np.clip(np.sqrt(squared), *_TERM_INVERSE_WIDTHS))
    centers[index, axes] = c[places, 0, axes]
    offsets = np.exp(by_both[index, axes, None]) * (points[axes] - centers[index, axes, None])
    weights, old = net.weights.copy(), at.design[index]
    weights[index] *= height_ratios(old * np.exp(-0.5 * np.square(offsets)), old)
    return replace(net, by_both=by_both, centers=centers, weights=weights)


def _with_weights(net: ScaledNetwork, at: Evaluation) -> ScaledNetwork:
    """As many more weights as there are centres."""
    size = len(net)
    values = at.design[:size]
    gains = np.square(values @ at.by_sums.T) / (np.square(values) @ at.sum_curvatures.T + 0.1)
    gains *= ~net.links[:size]
    weights = net.weights.copy()
    weights[:size][(gains >= np.sort(gains, axis=None)[-size]) & (gains > 0)] = _FIRST_WEIGHT
    return replace(net, weights=weights)


def _with_curves(net: ScaledNetwork, at: Evaluation) -> ScaledNetwork:
    """Straight curves for the inputs whose rows most agree, piece by piece, on a way to move."""
    usual, curves = net.family.usual_curves, list(net.curves)
    wanted = [a for a in np.flatnonzero(at.objective.net.used_axes) if usual[a] and not curves[a]]
    axes = np.array(wanted, np.int64)
    pulls = at.by_points(axes, at.by_exponents(at.by_sums, at.design), at.by_sums, at.points)
    straight, scores = {}, {}
    for axis, pull in zip(axes, pulls, strict=True):
        curve = usual[axis]
        assert curve is not None
        straight[axis] = replace(curve, values=curve.knots)
        halves = 2 * np.interp(at.points[axis], curve.knots, np.arange(N_PIECES + 1))
        bins = halves.astype(np.int64)
        scores[axis] = (np.bincount(bins, pull) ** 2 / (np.bincount(bins, pull**2) + 1e-9)).sum()
    for axis in sorted(scores, key=scores.__getitem__)[-_NEW_CURVES:]:
        curves[axis] = straight[axis]
    return replace(net, curves=tuple(curves))


def _with_centers(
    net: ScaledNetwork, at: Evaluation, count: int, entry: Floats, rng: np.random.Generator
) -> ScaledNetwork:
    """New centres of a few terms, each on the residuals that the ones before it have left."""
    # Rows are sampled by their curvature, as those that a classifier is sure of add nothing.
    doubts = at.sum_curvatures.sum(axis=0, dtype=np.float64) + 1e-30
    chances = np.minimum(1, _ROWS * doubts / doubts.sum())
    rows = np.flatnonzero(rng.random(len(chances)) < chances)
    points = at.points.take(rows, axis=1).astype(np.float32)
    slopes, curvatures = (
        at.by_sums[:, rows] / chances[rows],
        at.sum_curvatures[:, rows] / chances[rows],
    )
    curvatures += 1e-12
    centers, inverse_widths = np.zeros((2, count, len(points)))
    weights = np.zeros((count, len(slopes)))
    widest, narrowest = _CENTER_INVERSE_WIDTHS
    for index in range(count):
        odds = np.square(slopes).ravel() / curvatures.ravel() + 1e-30
        sums, seeds = np.divmod(rng.choice(len(odds), _SEEDS, p=odds / odds.sum()), len(rows))
        factors = widest * (narrowest / widest) ** rng.random(_SEEDS)
        offsets = (points - points.T[seeds, :, None]) * factors[:, None, None].astype(np.float32)
        bumps = np.exp(np.maximum(-0.5 * np.square(offsets), -8))
        best, axes = _best_product(bumps, slopes[sums], curvatures[sums], entry)
        centers[index, axes], inverse_widths[index, axes] = (
            points[axes, seeds[best]],
            factors[best],
        )
        values, output = bumps[best, axes].prod(axis=0), sums[best]
        values = values - np.average(values, weights=curvatures[output])
        weight = -(values @ slopes[output]) / (np.square(values) @ curvatures[output] + 0.1)
        slopes[output] += weight * values * curvatures[output]
        weights[index, output] = 0.3 * weight or _FIRST_WEIGHT
    with np.errstate(divide="ignore"):
        by_both = np.log(inverse_widths)
    return replace(
        net,
        centers=np.vstack([net.centers, centers]),
        by_center=np.zeros((len(net) + count, 1)),
        by_both=np.vstack([net.by_both, by_both]),
        weights=np.vstack([net.weights[: len(net)], weights, net.weights[len(net) :]]),
    )


def _best_product(
    bumps: Array, slopes: Floats, curvatures: Floats, entry: Floats
) -> tuple[int, Array]:
    """The seed, and the axes whose bumps, (seeds, axes, rows), multiply to the best centre."""
    seeds = np.arange(len(bumps))
    totals = curvatures.sum(axis=1, keepdims=True)
    slopes = slopes - curvatures * slopes.sum(axis=1, keepdims=True) / totals  # the bias is free
    factors = np.stack([slopes, curvatures], axis=2).astype(np.float32)
    squares, values = np.square(bumps), np.ones((*slopes.shape, 1), np.float32)
    chosen, best = np.zeros(bumps.shape[:2], bool), np.full(len(bumps), -1.0)
    for _ in range(_MAX_FIRST_TERMS):
        pulls, means = (bumps @ (values * factors)).transpose(2, 0, 1)
        spreads = (squares @ (np.square(values) * factors[..., 1:]))[..., 0] - means**2 / totals
        gains = (
            np.square(pulls)
            / (np.maximum(spreads, 0) + 0.1)
            * ~chosen
            / (1 + entry * _CENTER_ENTRY)
        )
        axes = gains.argmax(axis=1)
        better = seeds[gains[seeds, axes] > 1.1 * best]
        best[better], chosen[better, axes[better]] = gains[better, axes[better]], True
        values[better, :, 0] = np.maximum(values[better, :, 0] * bumps[better, axes[better]], 1e-8)
    return int(best.argmax()), np.flatnonzero(chosen[best.argmax()])
