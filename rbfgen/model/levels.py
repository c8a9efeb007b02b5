"""Telling a planned sweep, whose values someone chose, from a sample of whatever occurred."""

from dataclasses import dataclass

import numpy as np

from rbfgen.arrays import Bools, Floats, Ints

# Readings of one level scatter by less than this share of the step to the next.
_MAX_JITTER = 0.25
# Even, doubling and 1-2-5 steps stay within this factor of their neighbours. Two gaps of a random
# sample do so half of the time, so a dozen rows tell the two apart.
_MAX_STEP_RATIO = 3.4
_MIN_REGULAR_SHARE = 0.95  # of the steps must keep to that ratio
_MIN_UNREPEATED_LEVELS = 8
_MAX_HAND_TAKEN_ROWS = 40
_MIN_GRID_FILL = 0.7  # a grid may lack the corners that a plant cannot reach


@dataclass(frozen=True)
class Design:
    """How the rows of a table were chosen. Columns are the inputs, then a regressor's outputs."""

    # For each planned column, every row's level, numbered upwards from 0.
    levels: dict[int, Ints]
    # The planned columns whose combinations make up the table; none if it is a sample.
    grid: tuple[int, ...]


def find_design(table: Floats, n_inputs: int, repeats: Floats | None = None) -> Design:
    """An output can be the planned one: a bench sets the temperature, and reads the ADC.

    Where equal rows were merged, `repeats` is in proportion to how many each stands for.
    """
    n_varying = np.count_nonzero(np.ptp(table[:, :n_inputs], axis=0))
    levels = {
        index: found
        for index, column in enumerate(table.T)
        if (found := _planned_levels(column, repeats, may_be_uneven=n_varying == 1)) is not None
    }
    grid: list[int] = []
    cells = np.zeros(len(table), np.int64)
    for index, found in levels.items():
        filled, finer = np.unique(cells * (found.max() + 1) + found, return_inverse=True)
        if len(grid) < n_varying and len(filled) >= _MIN_GRID_FILL * _count(cells) * _count(found):
            grid, cells = [*grid, index], finer
    return Design(levels, tuple(grid) if len(grid) == n_varying else ())


def _count(levels: Ints) -> int:
    return int(levels.max()) + 1


def _planned_levels(values: Floats, repeats: Floats | None, may_be_uneven: bool) -> Ints | None:
    """Each row's level, if the levels are visited equally often, or once in regular steps."""
    distinct, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) < 2:
        return None
    gaps, tallies = np.diff(distinct), [counts]
    if repeats is not None:  # a coarse ADC reads alike at some visits of a level, and not at others
        tallies.append(np.bincount(index, np.round(repeats / max(repeats.min(), 1e-30), 3)))
    for starts_level in _splits(distinct, gaps):
        level = np.r_[0, np.cumsum(starts_level)]
        visits = (np.bincount(level, tally) for tally in tallies)
        if any(each.min() >= max(2, each.max() / 2) for each in visits):
            return np.asarray(level[index])
    ratios = np.abs(np.diff(np.log(gaps)))
    is_regular = len(distinct) >= _MIN_UNREPEATED_LEVELS and (
        np.mean(ratios < np.log(_MAX_STEP_RATIO)) >= _MIN_REGULAR_SHARE
    )
    # A short curve in rising or falling order was taken by hand, whatever its steps.
    is_short = may_be_uneven and 3 <= len(values) < _MAX_HAND_TAKEN_ROWS
    in_order = is_short and bool((np.diff(values) >= 0).all() or (np.diff(values) <= 0).all())
    return index if (is_regular and len(distinct) >= 0.9 * len(values)) or in_order else None


def _splits(distinct: Floats, gaps: Floats) -> list[Bools]:
    """The ways to gather sorted values into tight levels, from the fewest levels to the most."""
    descending = np.sort(gaps)[::-1]
    # A step between levels is far wider than any gap within one.
    steps = descending[:-1][descending[1:] < _MAX_JITTER * descending[:-1]]
    splits = []
    for step in steps[:8]:
        cuts = np.flatnonzero(gaps >= step)
        widths = distinct[np.r_[cuts, -1]] - distinct[np.r_[0, cuts + 1]]
        if widths.max() < _MAX_JITTER * step:
            splits.append(gaps >= step)
    return [*splits, gaps > 0]
