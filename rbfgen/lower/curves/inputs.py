"""Inputs that pass through a curve, which also does their scaling."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rbfgen.arrays import Array, Floats, Ints
from rbfgen.lower.choices import Choices
from rbfgen.lower.curves.cutting import Line, cut_at_floats, cut_at_integers
from rbfgen.lower.curves.stored import StoredCurves, store_axes, store_floats
from rbfgen.lower.geometry import Geometry
from rbfgen.lower.interface import to_float32
from rbfgen.lower.ports import InputStage, rank_fields
from rbfgen.lower.tables import ConstTable, TableField


@dataclass(frozen=True)
class CurvedInputs(InputStage):
    """The inputs of `plain`, and after them those that have curves."""

    plain: InputStage
    curves: StoredCurves

    @property
    def n_plain(self) -> int:
        return len(self.plain.slots)

    @property
    def takes_floats(self) -> bool:
        return self.limits.dtype.kind == "f"

    def scaled(self, held: Array) -> Array:
        curved = held[:, self.n_plain :]
        if not self.takes_floats:
            curved = curved - self.limits[self.n_plain :, 0]
        x: Array = self.curves(curved).astype(self.plain.x_type)
        return np.hstack([self.plain.scaled(held[:, : self.n_plain]), x])

    def table(self, names: Sequence[str]) -> ConstTable:
        limits = self.limits[self.n_plain :]
        low, high = limits.T
        if self.takes_floats:
            name, fields = "curved", rank_fields(limits)
        else:
            name, fields = "curved_fixed", [TableField("slot", "uint32_t", self.slots[-len(low) :])]
            fields += [
                TableField("low", "int32_t", low),
                TableField("span", "uint32_t", high - low),
            ]
        fields.append(TableField("n_pieces", "uint32_t", self.curves.counts))
        remarks = [
            f'"{column}": {first!s} to {last!s}'
            for column, first, last in zip(names[self.n_plain :], low, high, strict=True)
        ]
        kind = "float" if self.takes_floats else "integer"
        purpose = f"The accepted range of each {kind} input that has a curve."
        return ConstTable(name, purpose, fields=fields, remarks=remarks)

    def tables(self, names: Sequence[str]) -> list[ConstTable]:
        plain = self.plain.tables(names[: self.n_plain])
        return [*plain, self.table(names), self.curves.table(names[self.n_plain :])]


def curved_floats(
    plain: InputStage, geometry: Geometry, slope: Floats, origin: Floats, choices: Choices
) -> CurvedInputs:
    """x = (curve(input) - origin) * slope. Both arrays have a number for every used input."""
    limits = to_float32(geometry.limits)
    cuts = [
        cut_at_floats(curve, Line(1.0), Line(slope[n], -origin[n] * slope[n]), *limits[n].tolist())
        for n, curve in enumerate(geometry.curves, geometry.n_plain)
    ]
    return CurvedInputs(geometry.slots, limits, plain, store_floats("pieces", cuts, choices))


def curved_integers(
    plain: InputStage,
    geometry: Geometry,
    slope: Floats,
    origin: Floats,
    choices: Choices,
    *,
    limits: Ints,
    scales: Floats,
    bits: int,
) -> CurvedInputs:
    """The same from integers, which are raw inputs times `scales`, and lie within `limits`."""
    cuts = [
        cut_at_integers(
            curve,
            Line(scales[n], -limits[n, 0]),
            Line(slope[n], -origin[n] * slope[n]),
            int(np.ptp(limits[n])),
        )
        for n, curve in enumerate(geometry.curves, geometry.n_plain)
    ]
    stored = store_axes("pieces_fixed", cuts, bits, choices)
    return CurvedInputs(geometry.slots, limits, plain, stored)
