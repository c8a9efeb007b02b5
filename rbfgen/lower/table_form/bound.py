"""The guaranteed bound on a table's error.

Let L be the multilinear interpolation of the network on a lattice that includes the table's knots,
with cells of width h. The bound adds the largest of each of these:

1. The table's exact polynomial against L: their difference at a cell's corners, plus h^2 / 8 times
   the polynomial's second derivative along each input.
2. The rounding in the table's arithmetic, and that of the output.
3. The change in L over the rounding of an input's position.
4. L against the network; see strays.py. With several inputs this can be far above the true error,
   most of all where weights cancel. But it covers a bump that lies between the lattice's points.
"""

from typing import NamedTuple

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.lower.piecewise.pieces import Pieces
from rbfgen.lower.table_form.goal import Lattice, TableGoal, spread_along
from rbfgen.lower.table_form.spacing import subdivided
from rbfgen.lower.table_form.spline import Spline
from rbfgen.lower.table_form.strays import Interval, network_strays, over_corners

_POINTS_OF_ONE_INPUT = 2**17  # at least; they cost little, and the strays fall with their square


class CellBounds(NamedTuple):
    """For each cell of a lattice, in the units of the sums."""

    values: Interval  # of what the C computes there
    errors: Floats  # the most that it differs from the interpolation of `reference`


def table_cells(table: Pieces | Spline, positions: list[Floats], reference: Floats) -> CellBounds:
    """The lattice must hold the table's knots. `reference` has a value at each of its points."""
    if isinstance(table, Pieces):
        (points,) = positions
        piece = table.knots.piece_at(points[:-1])
        ends = np.array([table.ideal(piece, points[:-1]), table.ideal(piece, points[1:])])
        corners = Interval(ends.min(axis=0), ends.max(axis=0))
        errors = np.abs(ends - [reference[:-1], reference[1:]]).max(axis=0)
        off = table.noise[piece] + table.curvature[piece] * np.square(np.diff(points))[:, None] / 8
    else:
        ideal = table.ideal(positions)
        corners = Interval.of_corners(ideal)
        errors = over_corners(np.maximum, np.abs(ideal - reference))
        starts = [points[:-1] for points in positions]
        off = table.noise(starts)
        for index, (axis, points) in enumerate(zip(table.axes, positions, strict=True)):
            cell = axis.knots.piece_at(points[:-1])
            shares = np.diff(points) / axis.knots.widths[cell]
            strays = table.curvature(index)[cell] * np.square(shares)[:, None] / 8
            off = off + np.expand_dims(strays, [n for n in range(len(starts)) if n != index])
    return CellBounds(Interval(corners.low - off, corners.high + off), errors + off)


def positions_with_knots(table: Pieces | Spline, lattice: Lattice) -> list[Floats]:
    if isinstance(table, Pieces):
        return [np.union1d(lattice.positions[0], table.knots.starts)]
    return list(lattice.positions)


def guaranteed_bound(goal: TableGoal, table: Pieces | Spline, lattice: Lattice) -> Floats:
    """On each sum's error in the user's units, through every function, from the raw input."""
    positions, uncurved, values = list(lattice.positions), lattice.uncurved, lattice.values
    if len(positions) == 1:
        (points,) = positions_with_knots(table, lattice)
        positions = [subdivided(points, 1 + _POINTS_OF_ONE_INPUT // len(points))]
        uncurved, values = goal.evaluate(lattice.inputs, positions)
    units, over_cells = goal.units, tuple(range(len(positions)))
    limits = np.array([-np.inf, np.inf]) if goal.network.classes else goal.ranges.outputs.T

    def held(each: Floats) -> Floats:
        return np.asarray(np.clip(each, limits[0], limits[1]))

    # The C against the network's interpolation, at the position that the C computed.
    cells = table_cells(table, positions, units.to_sums(values))
    low, high = (held(each / units.gain + units.zero) for each in cells.values)
    corners = Interval.of_corners(values)
    apart = np.maximum(high - held(corners.low), held(corners.high) - low)
    bound = np.minimum(cells.errors / units.gain, apart).max(axis=over_cells)
    bound = np.maximum(bound, units.is_whole / units.gain)  # a limit is rounded to a whole sum
    bound += np.maximum(units.rounding(low), units.rounding(high)).max(axis=over_cells)

    # From there to the exact position, and from the interpolation to the network.
    raw = [each.raw(points) for each, points in zip(lattice.inputs, positions, strict=True)]
    strays = network_strays(goal.network, goal.slots, raw, uncurved)
    reach = held(corners.high + strays) - held(corners.low - strays)  # 0 if all beyond a limit
    bound += np.minimum(strays, reach).max(axis=over_cells)
    for axis, (each, points) in enumerate(zip(lattice.inputs, positions, strict=True)):
        doubt = each.doubt(points, goal.bits)
        shares = np.maximum(doubt[:-1], doubt[1:]) / np.diff(points)
        rises = over_corners(np.maximum, np.abs(np.diff(values, axis=axis)), but=axis)
        bound += (rises * (reach > 0) * spread_along(shares, axis, values.ndim)).max(over_cells)
    return np.asarray(bound)
