"""Fitting one sparse network to an allowance and a set of rows: the job that a worker gets."""

from dataclasses import replace

import numpy as np

from rbfgen.train.dataset import Dataset
from rbfgen.train.learned_curves import is_straight
from rbfgen.train.marquardt import refine_sparse
from rbfgen.train.prices import Allowance, count_parts
from rbfgen.train.scaled_network import Family, ScaledNetwork
from rbfgen.train.sparse_growth import grow_sparse
from rbfgen.train.sparse_objective import Evaluation
from rbfgen.train.sparse_pruning import prune_sparse

# Twice as many steps did not lower the validation error on public and generated tables.
_STEPS_AFTER_GROWTH, _STEPS_AFTER_PRUNING, _LAST_STEPS = 10, 3, 6
_KEPT_PER_PRUNING = 0.85  # of the cost; the estimates of harm hold only for a few parts at once
_SPARE_CENTERS = 0.2  # grown beyond the allowance, for pruning to choose among


def empty_sparse(family: Family, rows: Dataset) -> ScaledNetwork:
    """The best constant. Skewed inputs have their curves from the start."""
    net = ScaledNetwork.empty(family, rows.n_sums)
    weights = np.zeros_like(net.weights)
    means = np.average(rows.targets, axis=0, weights=rows.weights)
    if rows.classify:
        means = np.log(means + 1 / len(rows))
        means = np.diff(means) / 2 if rows.n_sums == 1 else means
    weights[-1] = means
    curves = tuple(c if c and not is_straight(c) else None for c in family.usual_curves)
    return replace(net, by_axis=0 * net.by_axis, weights=weights, curves=curves, noise=1.0)


def regrow(
    start: ScaledNetwork,
    rows: Dataset,
    allowance: Allowance,
    max_centers: int,
    rng: np.random.Generator,
) -> ScaledNetwork:
    """Grow past the allowance, and prune back to it. If that is no better, keep the start."""
    counts = count_parts(start)
    prices = allowance.prices(start)
    terms_each = counts.terms / counts.centers if counts.centers else 2
    each = prices.centers + terms_each * prices.terms + prices.weights
    room = max(0.0, 1 - allowance.spent(start)) / each
    # New terms and weights of the old centres take some of the room.
    count = int(min(0.7 * room, 8 + len(start)) + _SPARE_CENTERS * len(start)) + 2
    count = min(count, max_centers - len(start))
    grown = grow_sparse(refine_sparse(start, rows, 0), count, prices, rng)
    net = _shrink(refine_sparse(grown, rows, _STEPS_AFTER_GROWTH), allowance)
    return start if allowance.spent(start) <= 1 and start.objective < net.objective else net


def refit(
    start: ScaledNetwork,
    rows: Dataset,
    allowance: Allowance,
    max_centers: int,
    rounds: int,
    rng: np.random.Generator,
) -> ScaledNetwork:
    """Fit the start to other rows or priors, and then regrow it some times."""
    net = _shrink(refine_sparse(start, rows, _STEPS_AFTER_GROWTH), allowance)
    for _ in range(rounds):
        net = regrow(net, rows, allowance, max_centers, rng)
    return net


def _shrink(at: Evaluation, allowance: Allowance) -> ScaledNetwork:
    rows = at.objective.rows
    while True:
        spent = allowance.spent(at.objective.net)
        stages = int(np.ceil(np.log(max(1, spent)) / -np.log(_KEPT_PER_PRUNING)))
        net = prune_sparse(at, allowance.times(spent ** (1 - 1 / stages) if stages else 1))
        if stages <= 1 or allowance.spent(net) >= spent:
            return refine_sparse(net, rows, _LAST_STEPS).net
        at = refine_sparse(net, rows, _STEPS_AFTER_PRUNING)
