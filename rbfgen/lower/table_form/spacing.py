"""How many cells each input needs, and where."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rbfgen.arrays import Bools, Floats
from rbfgen.lower.piecewise.knots import SHORT_KNOT_BITS, Knots, interpolate, storable
from rbfgen.lower.table_form.goal import Lattice, TableGoal
from rbfgen.lower.table_form.positions import Position
from rbfgen.lower.table_form.spline import Axis
from rbfgen.portable import exp2, log2

MAX_POINTS = 1_500_000  # of a lattice: about 100 MB of working arrays for each output
_FIRST_CELLS = {1: 512, 2: 24, 3: 5}  # by the number of inputs: two to ten thousand points
_STEPS = 4  # across a cell of the survey
# A cell of the survey is halved if it holds more cells of a quadratic table than this. The fine
# limit holds while the lattice is small.
_FINE, _COARSE, _FINE_POINTS = 1.0, 3.0, 25_000
_NARROWEST = 2.0**-27
_EVEN_SHARE = 0.05  # of a free axis's cells are spread evenly, so that none is very wide
_MIN_SHORT_STEPS = 16  # across a cell, if its knots are to be short


@dataclass(frozen=True)
class Need:
    """The cells that one input would need between each two edges, were it the only one to err."""

    edges: Floats
    cells: Floats

    def total(self, is_even: bool) -> float:
        if is_even:
            return float((self.cells / np.diff(self.edges)).max() * self.edges[-1])
        return float(self.cells.sum())

    def free_axis(self, bits: int, degree: int, n_cells: int, end: float) -> Axis:
        """Cells that each take an equal share of the need, and reach past the position `end`."""
        evenly = np.diff(self.edges) / self.edges[-1] * (_EVEN_SHARE * self.cells.sum() + 1e-9)
        shares = np.cumsum(np.append(0, self.cells + evenly))
        wanted = np.arange(n_cells + 1) / n_cells * shares[-1]
        edges = interpolate(wanted, shares, self.edges[:, None])[:, 0]
        edges[-1] = end + 2.0**-SHORT_KNOT_BITS
        is_short = np.diff(edges).min() >= _MIN_SHORT_STEPS * 2.0**-SHORT_KNOT_BITS
        return Axis(bits, degree, Knots.between(np.unique(storable(edges, bits, is_short))), False)


def survey(goal: TableGoal) -> tuple[list[Position], dict[int, list[Need]]]:
    """For each degree, the need of each input. The lattice is refined until it shows them."""
    inputs = [goal.position(axis) for axis in range(len(goal.slots))]
    count = _FIRST_CELLS[len(inputs)]
    edges = [np.arange(count + 1) / count * each.highest for each in inputs]
    while True:
        lattice = goal.sample(inputs, [subdivided(each, _STEPS) for each in edges])
        needs = {
            degree: [Need(each, _cells(lattice, axis, degree)) for axis, each in enumerate(edges)]
            for degree in (1, 2)
        }
        most = _FINE if lattice_size(edges, _STEPS) < _FINE_POINTS else _COARSE
        finer = [
            halved(need.edges, (need.cells > most) & (np.diff(need.edges) > _NARROWEST))
            for need in needs[2]
        ]
        if lattice_size(finer, _STEPS) in (lattice_size(edges, _STEPS), math.inf):
            return inputs, needs
        edges = finer


def _cells(lattice: Lattice, axis: int, degree: int) -> Floats:
    """From the differences of five points in each cell, which give its derivatives.

    Over a width h, the best line errs by f'' h^2 / 16, and a quadratic spline by f''' h^3 / 125.
    """
    values, slack = (
        sliding_window_view(np.moveaxis(each, axis, 0), _STEPS + 1, axis=0)[::_STEPS]
        for each in (lattice.targets, lattice.slack)
    )
    differences = np.abs(np.diff(values, degree + 1))
    errors = differences.mean(axis=-1) if degree == 1 else differences.max(axis=-1) * 64 / 125
    misses = (errors / slack.min(axis=-1)).reshape(len(values), -1).max(axis=1)
    return root(misses, degree + 1)


def root(values: Floats | float, order: float) -> Floats:
    return exp2(log2(np.maximum(values, 1e-300)) / order)


def subdivided(edges: Floats, steps: int) -> Floats:
    inner = edges[:-1, None] + np.diff(edges)[:, None] * (np.arange(steps) / steps)
    return np.append(inner, edges[-1])


def halved(edges: Floats, chosen: Bools) -> Floats:
    return np.union1d(edges, ((edges[:-1] + edges[1:]) / 2)[chosen])


def lattice_size(edges: Sequence[Floats], steps: int) -> float:
    """The number of points, or infinity if there are too many."""
    size = math.prod((len(each) - 1) * steps + 1 for each in edges)
    return size if size <= MAX_POINTS else math.inf
