"""Fitting one network of a given size to one set of rows: the job that a worker gets."""

from dataclasses import replace

import numpy as np

from rbfgen.train.dataset import Dataset
from rbfgen.train.growth import grow, prune
from rbfgen.train.optimiser import refine
from rbfgen.train.placement import place_centers, widths_by_rule
from rbfgen.train.scaled_network import Family, ScaledNetwork
from rbfgen.train.settings import Settings

_STEPS = 100  # of L-BFGS at each size; the next size carries on from there
_SWAPS = 4  # a limit on time, as each costs three such refinements
_FEW_AXES = 3  # along more, an even spread of centres is too thin to find ripples
# Arithmetic for one refinement, in units of about a nanosecond. Large fits take fewer steps.
_WORK = 2e9


def fit_size(
    start: ScaledNetwork, rows: Dataset, size: int, settings: Settings, rng: np.random.Generator
) -> ScaledNetwork:
    """Grow or prune the start to the size, or place centres afresh, and refine."""
    steps = _STEPS if settings.grows else 2 * _STEPS
    net = _refined(_resized(start, rows, size, settings, rng), rows, steps)
    if settings.grows and size > max(3, len(start)) and start.family.n_axes <= _FEW_AXES:
        # Growth from wide centres can miss fine ripples that an even spread finds at once.
        even = _placed(start.family, rows.sample(30 * size, rng), size, Settings(n_init=1), rng)
        even = _refined(replace(even, noise=start.noise), rows, _STEPS // 10)
        if len(even) == size and even.objective < net.objective:
            return _refined(even, rows, steps)
    return net


def polish(
    start: ScaledNetwork, rows: Dataset, size: int, settings: Settings, rng: np.random.Generator
) -> ScaledNetwork:
    return _refined(_resized(start, rows, size, settings, rng), rows, 2 * _STEPS)


def swap_centers(start: ScaledNetwork, rows: Dataset, rng: np.random.Generator) -> ScaledNetwork:
    """Try to leave a local minimum by adding centres, and pruning as many."""
    best, size = start, len(start)
    for _ in range(_SWAPS):
        larger = _refined(grow(best, rows, size + max(1, size // 4), rng), rows, _STEPS)
        pruned = replace(prune(larger, rows, size), noise=start.noise)
        best = min(best, _refined(pruned, rows, 2 * _STEPS), key=lambda net: net.objective)
    return best


def _resized(
    start: ScaledNetwork, rows: Dataset, size: int, settings: Settings, rng: np.random.Generator
) -> ScaledNetwork:
    if len(start) >= size:
        return prune(start, rows, size) if len(start) > size else start
    if settings.grows:
        return grow(start, rows, size, rng)
    return _placed(start.family, rows, size, settings, rng)


def _placed(
    family: Family, rows: Dataset, size: int, settings: Settings, rng: np.random.Generator
) -> ScaledNetwork:
    centers = place_centers(family, rows, size, settings, rng)
    if family.fixed_widths:
        return ScaledNetwork.placed(
            family, centers, widths_by_rule(settings.sigma, centers), rows.n_sums
        )
    spacing = float(np.median(widths_by_rule("neighbors", centers)))
    return ScaledNetwork.placed(family, centers, spacing, rows.n_sums)


def _refined(net: ScaledNetwork, rows: Dataset, steps: int) -> ScaledNetwork:
    work = len(rows) * len(net) * (4 + net.family.n_axes / 4 + len(net) / 30)
    return refine(net, rows, int(np.clip(_WORK / work, 10, steps)))
