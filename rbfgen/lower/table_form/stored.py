"""A spline as const tables. templates/table_form/spline.c.j2 has the C that reads them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rbfgen.lower.piecewise.knots import FLOAT
from rbfgen.lower.piecewise.stored import KnotSearch, PerValue, knot_fields, struct_table
from rbfgen.lower.table_form.spline import Axis, Spline
from rbfgen.lower.tables import ConstTable, TableField, numbers


@dataclass(frozen=True)
class StoredSpline:
    spline: Spline

    @cached_property
    def searches(self) -> list[KnotSearch | None]:
        """For each axis; None if its cells are even."""
        axes = enumerate(self.spline.axes)
        return [None if a.is_even else KnotSearch(_cell_table(a, n), a.knots) for n, a in axes]

    @property
    def strides(self) -> list[int]:
        """Between the sums in the table of coefficients, and then along each axis."""
        shape = self.spline.coefficients.shape[:-1]
        return [math.prod(shape[axis:]) for axis in range(len(shape) + 1)]

    @cached_property
    def coefficients(self) -> ConstTable:
        spline = self.spline
        rows = np.moveaxis(spline.coefficients, -1, 0).reshape(-1, spline.axes[-1].n_coefficients)
        shape = " x ".join(str(axis.n_coefficients) for axis in spline.axes)
        purpose = f"For each sum, its {shape} coefficients. The last input's index moves fastest."
        if spline.bits == FLOAT:
            return numbers("coefficients", purpose, "float", rows, is_parameter=False)
        c_type = f"uint{spline.stored_bits}_t"
        return numbers("coefficients", purpose, c_type, rows.astype(np.int64), is_parameter=False)

    @cached_property
    def scaling(self) -> PerValue:
        spline = self.spline
        if spline.bits == FLOAT:
            return PerValue("scaling", {})
        gains = {"gain": spline.quanta} if spline.has_gains else {}
        return PerValue("scaling", {"base": spline.base, "right": spline.right_shifts, **gains})

    def tables(self) -> list[ConstTable]:
        cells = [search.table for search in self.searches if search]
        return [*cells, self.coefficients, *filter(None, [self.scaling.table])]


def _cell_table(axis: Axis, index: int) -> ConstTable:
    c_type = "float" if axis.bits == FLOAT else f"uint{axis.bits}_t"
    fields = [*knot_fields(axis.knots, axis.bits), TableField("gain", c_type, axis.gains)]
    if axis.degree == 2:
        fields.append(TableField("first", c_type, axis.outer_weights[:, 0]))
        fields.append(TableField("last", c_type, axis.outer_weights[:, 1]))
    return struct_table(f"cells{index}", f"The cells along x[{index}].", fields)
