"""The body of a program in the table form."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rbfgen.arrays import Array, Floats
from rbfgen.lower.piecewise.knots import FLOAT, FRACTION_BITS, whole_positions
from rbfgen.lower.piecewise.pieces import Pieces
from rbfgen.lower.piecewise.stored import StoredPieces
from rbfgen.lower.program import Body
from rbfgen.lower.table_form.bound import guaranteed_bound, positions_with_knots, table_cells
from rbfgen.lower.table_form.cost import Work, work_of
from rbfgen.lower.table_form.goal import Lattice, TableGoal
from rbfgen.lower.table_form.spline import WEIGHT_BITS, Spline
from rbfgen.lower.table_form.stored import StoredSpline
from rbfgen.lower.table_form.strays import Interval
from rbfgen.lower.tables import ConstTable
from rbfgen.portable import same_on_every_cpu

_DEGREES = {1: "linear", 2: "quadratic", 3: "cubic"}


@dataclass(frozen=True)
class TableBody(Body):
    """Its x are positions along the table."""

    template = "table_form"

    goal: TableGoal
    table: Pieces | Spline
    lattice: Lattice  # on which the table was confirmed

    @cached_property
    def stored(self) -> StoredPieces | StoredSpline:
        table = self.table
        return StoredPieces("pieces", table) if isinstance(table, Pieces) else StoredSpline(table)

    @property
    def has_pieces(self) -> bool:
        return isinstance(self.table, Pieces)

    @property
    def fraction_bits(self) -> int:
        """Of t, the place within a piece or a cell; 0 in floats."""
        return (FRACTION_BITS if self.has_pieces else WEIGHT_BITS).get(self.table.bits, 0)

    @property
    def converts_floats(self) -> bool:
        """Whether it takes and gives floats, but computes in integers to be provably monotone."""
        return self.table.bits != FLOAT and self.goal.input_scales is None

    @property
    def description(self) -> str:
        table = self.table
        if isinstance(table, Pieces):
            shape = f"{len(table.knots)} {_DEGREES[table.degree]} pieces"
        else:
            counts = " x ".join(str(len(axis.knots)) for axis in table.axes)
            shape = f"{counts} {_DEGREES[table.axes[0].degree]} cells"
        return f"{self.goal.network.n_centers} centres, as a table of {shape}"

    @property
    def work(self) -> Work:
        """The cycles and flash of a whole call, estimated without a compiler."""
        return work_of(self.table)

    @property
    def instructions(self) -> int:
        return round(self.work.cycles)

    @property
    def allowed_errors(self) -> Floats | None:
        if not self.goal.network.trained_for.table_errors:
            return None
        return self.goal.allowance.at(np.abs(self.goal.ranges.outputs).max(axis=1))

    def sums(self, x: Array) -> Array:
        positions = whole_positions(x) if self.converts_floats else x
        sums = self.table.run(positions[:, 0] if self.has_pieces else positions)
        return self.goal.units.to_floats(sums) if self.converts_floats else sums

    def tables(self) -> list[ConstTable]:
        return self.stored.tables()

    @cached_property
    def extent(self) -> Interval:
        """No sum that the table computes lies outside this."""
        positions = positions_with_knots(self.table, self.lattice)
        none = np.zeros((*map(len, positions), 1))
        low, high = table_cells(self.table, positions, none).values
        over_cells = tuple(range(len(positions)))
        return Interval(low.min(axis=over_cells), high.max(axis=over_cells))

    @property
    def may_leave_range(self) -> bool:
        limits = self.goal.units.limits
        if self.goal.input_scales is None:
            return True
        return bool(((self.extent.low < limits[:, 0]) | (self.extent.high > limits[:, 1])).any())

    @cached_property
    def _bound(self) -> Floats:
        with same_on_every_cpu():
            return guaranteed_bound(self.goal, self.table, self.lattice)

    @property
    def bound(self) -> Floats:
        return self._bound

    def bound_from_raw(self) -> Floats:
        return self._bound
