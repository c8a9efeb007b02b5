"""A const array of the generated C. Each stage declares its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rbfgen.arrays import Array
from rbfgen.lower.interface import to_float32

# How each C type is stored.
STORAGE = {
    "float": "<f4",
    "int32_t": "<i4",
    "uint32_t": "<u4",
    "int16_t": "<i2",
    "uint16_t": "<u2",
    "uint8_t": "<u1",
}


class TableField(NamedTuple):
    name: str
    type: str
    values: Array
    packed: bool = False  # its bits matter more than its value, so it is written in hex


class TableRow(NamedTuple):
    values: Array
    remarks: Sequence[str] = ()  # lines of a comment above it; they may hold users' text


@dataclass(frozen=True)
class ConstTable:
    """Plain numbers of one `type` in `rows`, or structs of `fields` with a remark for each.

    A parameter is a member of the parameter struct, and so of the block that `rbfgen pack` writes.
    Its numbers have 32 bits each, so that the struct has no padding, and none is an index.
    Any other table is part of the code, and the same for every model that the code can run.
    """

    name: str
    purpose: str
    type: str = ""
    rows: Sequence[TableRow] = ()
    fields: Sequence[TableField] = ()
    remarks: Sequence[str] = ()
    is_parameter: bool = True
    packed: bool = False

    @property
    def length(self) -> int:
        if self.fields:
            return len(self.fields[0].values)
        return sum(len(row.values) for row in self.rows)

    @property
    def stored(self) -> Array:
        """The array as it lies in little-endian memory. A narrow field is widened to 32 bits."""
        if self.fields:
            columns = [_widened(_stored(field.type, field.values)) for field in self.fields]
            return np.column_stack(columns).ravel()
        return _stored(self.type, np.concatenate([row.values for row in self.rows]))

    @property
    def size(self) -> int:
        """In bytes."""
        if self.fields:
            row = np.dtype([(field.name, STORAGE[field.type]) for field in self.fields], align=True)
            return self.length * row.itemsize
        return int(self.stored.nbytes)

    @property
    def words(self) -> Array:
        """Every number's bits, in the order in which they are stored."""
        return self.stored.view(f"<u{self.stored.itemsize}").astype(np.uint32)


def numbers(
    name: str,
    purpose: str,
    c_type: str,
    values: Array,
    *,
    is_parameter: bool = True,
    packed: bool = False,
) -> ConstTable:
    """A table with one row for each row of `values`."""
    rows = [TableRow(row) for row in np.atleast_2d(values)]
    return ConstTable(name, purpose, c_type, rows, is_parameter=is_parameter, packed=packed)


def _widened(values: Array) -> Array:
    return values.view("<u4") if values.itemsize == 4 else values.astype("<u4")


def _stored(c_type: str, values: Array) -> Array:
    """Integers wrap, as they do in an unsigned C type."""
    return (to_float32(values) if c_type == "float" else values).astype(STORAGE[c_type])
