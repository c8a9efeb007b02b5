"""The bytes of a NAME_params_t: a signature, a checksum, the model's hash, and then the tables."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rbfgen.arrays import Array
from rbfgen.lower import Program
from rbfgen.lower.tables import ConstTable
from rbfgen.model import Network
from rbfgen.model.curve import Curves

_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)


@dataclass(frozen=True)
class ParameterBlock:
    words: Array  # of 32 bits

    @classmethod
    def of(cls, program: Program, signature: int, tables: Sequence[ConstTable]) -> "ParameterBlock":
        parts = [table.stored.view("<u4") for table in tables if table.is_parameter]
        checked = np.concatenate([np.array([program.network.fingerprint], "<u4"), *parts])
        head = np.array([signature, zlib.crc32(checked.tobytes())], "<u4")
        return cls(np.concatenate([head, checked]))

    @classmethod
    def find(cls, content: bytes) -> "ParameterBlock | None":
        """The block in these bytes, of either byte order, or None unless its checksum holds."""
        for order in "<>" if len(content) > 12 and len(content) % 4 == 0 else "":
            words = np.frombuffer(content, f"{order}u4").astype("<u4")
            if words[1] == zlib.crc32(words[2:].tobytes()):
                return cls(words)
        return None

    @property
    def signature(self) -> int:
        return int(self.words[0])

    @property
    def checksum(self) -> int:
        return int(self.words[1])

    @property
    def model(self) -> int:
        return int(self.words[2])

    def to_bytes(self, big_endian: bool = False) -> bytes:
        return self.words.astype(">u4" if big_endian else "<u4").tobytes()


def code_signature(program: Program, code: str, tables: Sequence[ConstTable]) -> int:
    """Equal for two models only if one's parameters are right for the other's compiled code.

    It covers the very text of the stages, so no stage can compile in a number unnoticed. It also
    covers each table's layout, the tables that are not parameters, and what the firmware knows of
    the columns.
    """
    network = program.network
    layouts = [
        (table.name, table.type, table.length, [field[:2] for field in table.fields])
        for table in tables
    ]
    constants = [table.stored.tolist() for table in tables if not table.is_parameter]
    labels = network.classes.labels if network.classes else ()
    scales = [program.front_end.supplied(program.input_scales), program.output_scales.tolist()]
    interface = [network.input_names, network.output_names, labels, scales]
    crc = zlib.crc32(
        ascii([_COMMENT.sub("", code).split(), layouts, constants, interface]).encode()
    )
    # Its first and last bytes differ, so neither erased flash nor the other byte order matches.
    return crc & 0x7FFFFFFF | 0x80


def _curved(names: Sequence[str], curves: Curves) -> list[str]:
    return [name for name, curve in zip(names, curves, strict=False) if curve]


def shape_of(network: Network) -> dict[str, Any]:
    """What a packed model must share with the exported one, in words for a refusal."""
    used = np.flatnonzero(network.layer.used_inputs)
    return {
        "used inputs": [network.input_names[slot] for slot in used],
        "categories": [list(column.categories) for column in network.inputs if column.categories],
        "curves on inputs": _curved(network.input_names, network.layer.curves),
        "curves on outputs": bool(network.output_curves),
        "centres": network.n_centers,
        "widths": network.layer.width_layout,
        "basis": network.basis,
        "projection": network.layer.projection is not None,
        "linear term": network.linear is not None,
        "head": network.head,
    }
