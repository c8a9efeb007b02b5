"""Tables as the templates see them: their C names and types, and their numbers as text."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rbfgen.emit import text
from rbfgen.lower.tables import ConstTable

_WIDTH = text.LINE_LENGTH - 8


@dataclass(frozen=True)
class TableView:
    table: ConstTable
    prefix: str  # of its symbol
    in_block: bool = False  # it lies within the parameter struct, and has no symbol of its own

    def __getattr__(self, name: str) -> Any:
        return getattr(self.table, name)

    @property
    def symbol(self) -> str:
        return f"{self.prefix}_{'params.' if self.in_block else ''}{self.table.name}"

    @property
    def element_type(self) -> str:
        return self.table.type or f"{self.prefix}_{self.table.name}_t"

    @property
    def lines(self) -> Iterator[str]:
        table = self.table
        if table.fields:
            columns = [_literals(field.type, field.values, field.packed) for field in table.fields]
            structs = ["{" + ", ".join(parts) + "}" for parts in zip(*columns, strict=True)]
            if not table.remarks:
                yield from text.fill(structs, _WIDTH)
            remarks = [f"/* {text.commented(remark)} */" for remark in table.remarks]
            rows = list(zip(structs, remarks, strict=False))
            fit_beside = all(len(struct + remark) < _WIDTH for struct, remark in rows)
            for struct, remark in rows:
                yield from [f"{struct}, {remark}"] if fit_beside else [remark, f"{struct},"]
        for row in table.rows:
            yield from (f"/* {text.commented(remark)} */" for remark in row.remarks)
            yield from text.fill(_literals(table.type, row.values, table.packed), _WIDTH)


def _literals(c_type: str, values: Any, packed: bool) -> list[str]:
    if c_type == "float":
        return list(map(text.float_literal, values.tolist()))
    if c_type.startswith("int"):
        return list(map(text.int32_literal, values.tolist()))
    return [text.hex_literal(value) if packed else f"{value}u" for value in values.tolist()]
