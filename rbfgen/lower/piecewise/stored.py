"""Knots and pieces as rows of const tables. templates/piecewise has the C that reads them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rbfgen.arrays import Array
from rbfgen.lower.piecewise.knots import FLOAT, POSITION_BITS, SHORT_KNOT_BITS, Knots, exponent_of
from rbfgen.lower.piecewise.pieces import Pieces
from rbfgen.lower.tables import STORAGE, ConstTable, TableField

_WHOLE_TYPES = ("uint8_t", "uint16_t", "int16_t", "int32_t", "uint32_t")


def narrowest(name: str, values: Array) -> TableField:
    """A field of the smallest type that holds these whole numbers."""
    limits = {each: np.iinfo(STORAGE[each]) for each in _WHOLE_TYPES}
    fitting = (t for t, it in limits.items() if it.min <= values.min() and values.max() <= it.max)
    return TableField(name, next(fitting), values.astype(np.int64))


def struct_table(name: str, purpose: str, fields: list[TableField]) -> ConstTable:
    """With the widest fields first, so that no padding lies between them."""
    ordered = sorted(fields, key=lambda field: -np.dtype(STORAGE[field.type]).itemsize)
    return ConstTable(name, purpose, fields=ordered, is_parameter=False)


def knot_fields(knots: Knots, bits: int) -> list[TableField]:
    if bits == FLOAT:
        return [TableField("knot", "float", knots.starts)]
    c_type = "uint16_t" if knots.stored_bits == SHORT_KNOT_BITS else "uint32_t"
    whole = np.ldexp(knots.starts, knots.stored_bits).astype(np.int64)
    return [TableField("knot", c_type, whole), narrowest("shift", knots.shifts)]


@dataclass(frozen=True)
class KnotSearch:
    """An unrolled binary search of a table whose rows start with `knot_fields`."""

    table: ConstTable
    knots: Knots

    @property
    def strides(self) -> list[int]:
        """Each step moves this many rows on, if the position has reached the knot there."""
        strides, left = [], len(self.knots)
        while left > 1:
            strides.append(left // 2)
            left -= left // 2
        return strides

    @property
    def dropped_bits(self) -> int:
        """From a whole position to a stored knot."""
        return POSITION_BITS - self.knots.stored_bits


@dataclass(frozen=True)
class PerValue:
    """Whole numbers with an entry for each value. Where the entries agree, the C has a literal."""

    name: str
    numbers: Mapping[str, Array]

    @property
    def literals(self) -> dict[str, int]:
        return {name: int(each[0]) for name, each in self.numbers.items() if not np.ptp(each)}

    @property
    def table(self) -> ConstTable | None:
        fields = [narrowest(name, each) for name, each in self.numbers.items() if np.ptp(each)]
        return struct_table(self.name, "The scaling of each value.", fields) if fields else None


@dataclass(frozen=True)
class StoredPieces:
    """In integers, a polynomial's constant is base + (c0 << c0_shift)."""

    name: str  # of its first table, and the start of the others'
    pieces: Pieces

    @cached_property
    def _whole_constants(self) -> tuple[Array, Array, Array]:
        """base, c0 and c0_shift"""
        constants = self.pieces.coefficients[..., 0].astype(np.int64)
        base = constants.min(axis=0)
        shared_bits = np.bitwise_or.reduce(constants - base, axis=0)
        shift = np.maximum(exponent_of(shared_bits & -shared_bits), 0)
        c0 = constants - base >> shift
        if c0.max() >= 2**16:  # 32 bits hold it as it is
            return 0 * base, constants, 0 * shift
        return base, c0, shift

    @property
    def _has_own_shifts(self) -> bool:
        return bool(np.ptp(self.pieces.quanta, axis=0).any())

    @cached_property
    def scaling(self) -> PerValue:
        numbers = {}
        if self.pieces.bits != FLOAT:
            numbers["base"], _, numbers["c0_shift"] = self._whole_constants
            if not self._has_own_shifts:
                numbers["right"] = self.pieces.right_shifts[0]
        return PerValue(f"{self.name}_scaling", numbers)

    @cached_property
    def _polynomial_fields(self) -> list[TableField]:
        pieces, exponents = self.pieces, range(self.pieces.degree + 1)
        if pieces.bits == FLOAT:
            stored = pieces.float_coefficients
            return [TableField(f"c{k}", "float", stored[..., k].ravel()) for k in exponents]
        fields = [narrowest("c0", self._whole_constants[1].ravel())]
        fields += [narrowest(f"c{k}", pieces.coefficients[..., k].ravel()) for k in exponents[1:]]
        if self._has_own_shifts:
            fields.append(narrowest("right", pieces.right_shifts.ravel()))
        return fields

    @property
    def n_values(self) -> int:
        return int(self.pieces.quanta.shape[1])

    @cached_property
    def search(self) -> KnotSearch:
        """With one value, a piece's polynomial is in the row of its knot."""
        fields, purpose = (
            knot_fields(self.pieces.knots, self.pieces.bits),
            "Where each piece starts",
        )
        if self.n_values == 1:
            fields, purpose = fields + self._polynomial_fields, f"{purpose}, and its polynomial"
        return KnotSearch(struct_table(self.name, f"{purpose}.", fields), self.pieces.knots)

    @cached_property
    def polynomials(self) -> ConstTable:
        if self.n_values == 1:
            return self.search.table
        purpose = "For each piece, the polynomial of each value."
        return struct_table(f"{self.name}_polynomials", purpose, self._polynomial_fields)

    def tables(self) -> list[ConstTable]:
        others = (self.polynomials if self.n_values > 1 else None, self.scaling.table)
        return [self.search.table, *filter(None, others)]
