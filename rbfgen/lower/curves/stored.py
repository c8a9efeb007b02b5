"""The table that holds the pieces of several curves, in each of its layouts.

templates/curves/pieces.c.j2 has the C of each layout.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from rbfgen.arrays import Array, Floats, Ints
from rbfgen.errors import CheckFailed
from rbfgen.lower.choices import Choices
from rbfgen.lower.curves.cutting import Cut
from rbfgen.lower.piecewise.knots import FLOAT, POSITION_BITS, power_of_two_below, whole_positions
from rbfgen.lower.piecewise.pieces import Pieces, horner
from rbfgen.lower.tables import ConstTable, TableField

_INTEGER_UNIT = 2.0**POSITION_BITS  # an integer is its own whole position
_SHIFT_BITS = 5  # that a short piece takes from its start
# A short piece's rise over its reach is below twice the 16 bits of x, so half of it fits 16 bits.
_SHORT_QUANTUM = 2.0
_SPARE_PIECES = 2  # for each curve: a packed model's range may reach past both of its ends


@dataclass(frozen=True)
class StoredCurves(ABC):
    layout: ClassVar[str]

    name: str  # of the table
    curves: tuple[Pieces, ...]
    errors: Floats  # the most that each can be off
    length: int  # of the table, which may have room to spare

    @property
    def degree(self) -> int:
        return self.curves[0].degree

    @property
    def counts(self) -> Ints:
        return np.array([len(curve.knots) for curve in self.curves])

    @property
    def firsts(self) -> Ints:
        return np.cumsum(self.counts) - self.counts

    def __call__(self, columns: Array) -> Array:
        """Each column through its curve, as the C."""
        return np.column_stack([self._run(n, column) for n, column in enumerate(columns.T)])

    def _run(self, index: int, column: Array) -> Array:
        return self.curves[index].run(column)[:, 0]

    @abstractmethod
    def _fields(self) -> tuple[str, list[TableField]]:
        """What a piece computes, and its numbers."""

    def table(self, names: Sequence[str]) -> ConstTable:
        formula, fields = self._fields()
        spare = self.length - int(self.counts.sum())
        fields = [field._replace(values=np.pad(field.values, (0, spare))) for field in fields]
        remarks = [
            f'"{name}", piece {number + 1} of {count}'
            for name, count in zip(names, self.counts, strict=True)
            for number in range(count)
        ]
        purpose = f"The pieces of each curve in turn. {formula}"
        return ConstTable(self.name, purpose, fields=fields, remarks=remarks + ["spare"] * spare)


@dataclass(frozen=True)
class FloatCurves(StoredCurves):
    layout = "float"

    units: Floats  # a curve's position is its argument over this power of two

    def _starts_and_scales(self, index: int) -> tuple[Array, Array]:
        pieces, unit = self.curves[index], self.units[index]
        is_sloped = pieces.coefficients[:, 0, 1:].any(axis=1)  # elsewhere t could overflow
        scales = is_sloped / (pieces.knots.reach * unit)
        return (pieces.knots.starts * unit).astype(np.float32), scales.astype(np.float32)

    def _run(self, index: int, column: Array) -> Array:
        starts, scales = self._starts_and_scales(index)
        piece = np.maximum(np.searchsorted(starts, column, side="right") - 1, 0)
        coefficients = self.curves[index].coefficients[piece, 0].astype(np.float32)
        return horner(coefficients, (column - starts[piece]) * scales[piece])

    def _fields(self) -> tuple[str, list[TableField]]:
        starts, scales = np.hstack([self._starts_and_scales(n) for n in range(len(self.curves))])
        coefficients = Pieces.joined(self.curves).coefficients[:, 0]
        fields = [TableField("start", "float", starts), TableField("scale", "float", scales)]
        fields += [TableField(f"c{k}", "float", column) for k, column in enumerate(coefficients.T)]
        return "Each is a polynomial in t = (value - start) * scale.", fields


class ShortCurves(StoredCurves):
    """Straight pieces that give 16 bits, in two words each."""

    layout = "short"

    def _fields(self) -> tuple[str, list[TableField]]:
        pieces = Pieces.joined(self.curves)
        starts = whole_positions(pieces.knots.starts) << _SHIFT_BITS | pieces.knots.shifts
        first, rise = pieces.coefficients[:, 0].T.astype(np.int64)
        formula = (
            "Bits 31:5 of `start` are its first step, and bits 4:0 the shift that makes the steps "
            "after it a fraction t of 32 bits. The value is bits 31:16 of `line`, plus 2 t times "
            "its bits 15:0."
        )
        return formula, [
            TableField("start", "uint32_t", starts, packed=True),
            TableField("line", "uint32_t", first << 16 | rise, packed=True),
        ]


class IntegerCurves(StoredCurves):
    layout = "integer"

    def _fields(self) -> tuple[str, list[TableField]]:
        pieces = Pieces.joined(self.curves)
        constant, *rest = pieces.coefficients[:, 0].T.astype(np.int64)
        shifts = pieces.right_shifts[:, 0] << 8 | pieces.knots.shifts
        formula = (
            "Each is c0 plus a polynomial in t. Bits 7:0 of `shifts` make the steps after `start` "
            "a fraction t of 32 bits, and bits 15:8 bring the polynomial to the units of c0."
        )
        if pieces.bits == 16:
            shifts, rest = rest[0] << 16 | shifts, rest[1:]
            formula += " Its bits 31:16 are c1." + " `bends` has c3 above c2." * bool(rest)
            bends = [rest[1] << 16 | rest[0] & 0xFFFF] if rest else []
            higher = [TableField("bends", "uint32_t", words, packed=True) for words in bends]
        else:
            higher = [TableField(f"c{k + 1}", "int32_t", column) for k, column in enumerate(rest)]
        return formula, [
            TableField("start", "uint32_t", whole_positions(pieces.knots.starts)),
            TableField("shifts", "uint32_t", shifts, packed=True),
            TableField("c0", "int32_t", constant),
            *higher,
        ]


def store_floats(name: str, cuts: Sequence[Cut], choices: Choices) -> FloatCurves:
    cuts = _of_one_degree(name, cuts, choices)
    units = 2 * power_of_two_below(np.array([np.abs(cut.edges).max() for cut in cuts]))
    with np.errstate(over="ignore"):
        curves = [cut.rounded(unit, FLOAT) for cut, unit in zip(cuts, units, strict=True)]
        stored = FloatCurves(*_checked(name, cuts, curves, choices), units)
        if not np.isfinite(stored.table([""] * len(cuts)).stored.view("<f4")).all():
            raise CheckFailed(
                "a curve of this model overflows a C float. Change the unit of its column."
            )
    return stored


def store_integers(name: str, cuts: Sequence[Cut], bits: int, choices: Choices) -> StoredCurves:
    """`bits` is the number format's. The values may take all of an int32_t."""
    cuts, curves = _of_one_degree(name, cuts, choices), []
    for index, cut in enumerate(cuts):
        while not (fits := cut.rounded(_INTEGER_UNIT, bits).is_storable).all():
            halved = cut.halved(~fits)
            if len(halved.edges) == len(cut.edges):
                raise CheckFailed("a curve is too steep for integers. Use --precision float32.")
            cuts[index] = cut = halved
        curves.append(cut.rounded(_INTEGER_UNIT, bits))
    return IntegerCurves(*_checked(name, cuts, curves, choices))


def store_axes(name: str, cuts: Sequence[Cut], bits: int, choices: Choices) -> StoredCurves:
    """For values of only `bits` bits, which straight pieces hold in less space."""
    is_straight = all(cut.polynomials.shape[1] == 2 for cut in cuts)
    steps = max(cut.edges[-1] for cut in cuts)
    can_be_short = bits == 16 and is_straight and bool(steps <= 2 ** (32 - _SHIFT_BITS))
    if not choices.decide(f"{name}_are_short", can_be_short):
        return store_integers(name, cuts, bits, choices)
    if not can_be_short:
        raise CheckFailed("its curves bend, or span more steps than the compiled ones can.")
    curves = []
    for cut in cuts:
        pieces = cut.rounded(_INTEGER_UNIT, bits)
        coefficients, knots = pieces.coefficients.copy(), pieces.knots
        rises = cut.polynomials[:, 1] * knots.reach / knots.widths
        coefficients[:, 0, 1] = np.rint(rises / _SHORT_QUANTUM)
        quanta = np.full_like(pieces.quanta, _SHORT_QUANTUM)
        curves.append(replace(pieces, coefficients=coefficients, quanta=quanta))
    return ShortCurves(*_checked(name, cuts, curves, choices))


def _of_one_degree(name: str, cuts: Sequence[Cut], choices: Choices) -> list[Cut]:
    needed = max(cut.polynomials.shape[1] for cut in cuts) - 1
    if (degree := choices.decide(f"{name}_degree", needed)) < needed:
        raise CheckFailed("its curves bend, and those that were compiled are straight.")
    return [cut.of_degree(degree) for cut in cuts]


def _checked(
    name: str, cuts: Sequence[Cut], curves: Sequence[Pieces], choices: Choices
) -> tuple[str, tuple[Pieces, ...], Floats, int]:
    """What every layout holds."""
    needed = sum(len(curve.knots) for curve in curves)
    length = choices.decide(name, needed + choices.spare(_SPARE_PIECES * len(curves)))
    if needed > length:
        raise CheckFailed(f"its curves have {needed} pieces, and there is room for {length}.")
    errors = [cut.error(curve) for cut, curve in zip(cuts, curves, strict=True)]
    return name, tuple(curves), np.array(errors), length
