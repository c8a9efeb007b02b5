"""The families of public functions: those in floats, and those in scaled integers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rbfgen.arrays import Array, Floats, Ints
from rbfgen.lower.tables import ConstTable, TableField


@dataclass(frozen=True)
class InputStage(ABC):
    """From the caller's array to x, the scaled inputs that the model uses."""

    slots: Ints  # their positions in that array
    limits: Array  # the accepted (low, high) of each, in the array's own type

    def __call__(self, held: Array) -> Array:
        """x, for used inputs within their limits. A model that uses none has one x of 0."""
        return self.scaled(held) if len(self.slots) else np.zeros((len(held), 1), self.x_type)

    @property
    def x_type(self) -> type:
        return np.int64

    @abstractmethod
    def scaled(self, held: Array) -> Array: ...

    @abstractmethod
    def table(self, names: Sequence[str]) -> ConstTable:
        """With a row for each used input, whose names are given."""

    def tables(self, names: Sequence[str]) -> list[ConstTable]:
        return [self.table(names)] if names else []

    @property
    def skips_inputs(self) -> bool:
        """Whether some used input stands elsewhere in the caller's array than in x."""
        return not np.array_equal(self.slots, np.arange(len(self.slots)))

    @property
    def n_plain(self) -> int:
        """The used inputs that have no curve."""
        return len(self.slots)


@dataclass(frozen=True)
class FloatInputs(InputStage):
    """x = (input - offset) * scale, all in float32."""

    offset: Array
    scale: Array

    @property
    def x_type(self) -> type:
        return np.float32

    def scaled(self, held: Array) -> Array:
        return np.asarray((held - self.offset) * self.scale)

    def fields(self) -> list[TableField]:
        scaling = (
            TableField("offset", "float", self.offset),
            TableField("scale", "float", self.scale),
        )
        return [*rank_fields(self.limits), *scaling]

    def table(self, names: Sequence[str]) -> ConstTable:
        remarks = [
            f'"{name}": {low!s} to {high!s}'
            for name, (low, high) in zip(names, self.limits, strict=True)
        ]
        purpose = (
            "The accepted range, as ranks (see Inputs), and the scaling of each float input used."
        )
        return ConstTable("inputs", purpose, fields=self.fields(), remarks=remarks)


def rank_fields(limits: Array) -> list[TableField]:
    """Float limits as the C's `rank` orders them. A limit of zero takes in both zeros."""
    zeros = np.array([-0.0, 0.0], np.float32)
    signed = np.where(limits == 0, zeros, limits).view(np.int32).astype(np.int64)
    low, high = (signed ^ (signed >> 31 & 0x7FFFFFFF)).T
    return [
        TableField("low_rank", "uint32_t", low, packed=True),
        TableField("ranks", "uint32_t", high - low, packed=True),
    ]


class OutputStage:
    """From sums to the caller's array. In this plain one, a sum is already an output."""

    def __call__(self, sums: Array) -> Array:
        return sums

    def fields(self) -> list[TableField]:
        """What it adds to the table of outputs, with a value for each sum."""
        return []

    def tables(self, names: Sequence[str]) -> list[ConstTable]:
        return []

    def error(self, of_sums: Floats) -> Floats:
        """The bound on each output's error, from the body's own bound."""
        return of_sums


@dataclass(frozen=True)
class Port:
    suffix: str  # of its functions' names
    type: str  # in C
    inputs: InputStage
    outputs: OutputStage
    input_scales: Floats  # a word of the caller's is its raw value times its scale
    output_scales: Floats

    @property
    def is_exact(self) -> bool:
        """Whether the C gives the reference's very bits. Compilers may fuse and reorder floats."""
        return self.type != "float"

    def as_words(self, rows: Array) -> Array:
        with np.errstate(over="ignore"):  # too large for a float is infinity, as in C
            return rows.astype(np.int64 if self.is_exact else np.float32)

    def nearest_words(self, rows: Floats) -> Array:
        """The accepted inputs of its functions that lie nearest to rows in raw units."""
        scaled = np.nan_to_num(rows * self.input_scales)
        if self.is_exact:
            scaled = np.rint(np.clip(scaled, 1 - 2**31, 2**31 - 1))
        words, stage = self.as_words(scaled), self.inputs
        words[:, stage.slots] = np.clip(words[:, stage.slots], *stage.limits.T)
        return words


def float_port(inputs: InputStage, outputs: OutputStage, n_inputs: int, n_outputs: int) -> Port:
    return Port("", "float", inputs, outputs, np.ones(n_inputs), np.ones(n_outputs))
