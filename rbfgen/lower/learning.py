"""The state that a chip learns into, and the way back from it to a Network."""

import zlib
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from rbfgen.arrays import Array, Floats
from rbfgen.errors import InputError
from rbfgen.lower.centers import Centers
from rbfgen.lower.curves.outputs import BISECTIONS, sum_ranges
from rbfgen.lower.interface import checksum, to_float32
from rbfgen.lower.ports import rank_fields
from rbfgen.lower.program import Program
from rbfgen.lower.tables import STORAGE, ConstTable, TableField, numbers
from rbfgen.lower.tiling import PADDING
from rbfgen.model import Network
from rbfgen.model.learning import LearningRule, with_centers

if TYPE_CHECKING:
    from rbfgen.lower.fixed.learning import FixedLearner

MAX_STATE_BYTES = 256 << 10


class StateMember(NamedTuple):
    """An array in the state. Every one is made of 32-bit words, so the struct has no padding."""

    name: str
    type: str  # a number, or one of the model's own structs if `words` is above 1
    length: int
    remark: str
    words: int = 1  # in each element


@dataclass(frozen=True)
class LearningNumbers(ABC):
    """The constants of the learning rules, in one number format."""

    scratch: ClassVar[tuple[StateMember, ...]] = ()  # what the format adds to the state

    weights: Array  # after a reset: the offset, then one row for each centre
    weight_steps: Floats  # from a learned weight to the user's units
    saturated: Array  # from this (low, high) on, a target is at a limit where the model clips

    @abstractmethod
    def tables(self) -> list[ConstTable]: ...

    @abstractmethod
    def target_fields(self) -> list[TableField]:
        """What it needs to know of each float target, besides its range."""

    def exact_learner(self, program: Program) -> "FixedLearner | None":
        """A reference that gives the C's very bits, where there can be one."""
        return None


class State(ABC):
    """What a chip learns into: an identity and a checksum, the saved members, then the scratch."""

    @property
    @abstractmethod
    def saved(self) -> list[StateMember]: ...

    @property
    @abstractmethod
    def scratch(self) -> list[StateMember]: ...

    @property
    @abstractmethod
    def identity(self) -> int: ...

    @abstractmethod
    def tables(self) -> list[ConstTable]: ...

    @abstractmethod
    def network_of(self, members: dict[str, Array]) -> Network: ...

    @property
    def saved_bytes(self) -> int:
        return 4 * (2 + sum(member.length for member in self.saved))

    @property
    def size(self) -> int:
        return self.saved_bytes + 4 * sum(part.length * part.words for part in self.scratch)

    def read_state(self, state: bytes) -> Network:
        """The network that a sealed state stands for."""
        if len(state) < self.saved_bytes:
            raise InputError(f"the state has {len(state)} bytes, and this model's has {self.size}.")
        words = np.frombuffer(state[: self.saved_bytes], "<u4")
        if words.byteswap()[0] == self.identity:  # a big-endian chip
            words = words.byteswap()
        if words[0] != self.identity:
            raise InputError(
                "the state belongs to another model, or to another export of this one."
            )
        if words[1] != checksum(words[2:]):
            raise InputError("the state's checksum is wrong: it is damaged, or was not sealed.")
        ends = np.cumsum([member.length for member in self.saved])
        parts = np.split(words[2:], ends[:-1])
        return self.network_of(
            {m.name: part.view(STORAGE[m.type]) for m, part in zip(self.saved, parts, strict=True)}
        )


@dataclass(frozen=True)
class Learning(State):
    program: Program
    body: Centers
    rule: LearningRule
    numbers: LearningNumbers
    weights: Array  # after a reset: the offset, then one row for each slot of each tile

    bisections: ClassVar[int] = BISECTIONS

    @property
    def n_slots(self) -> int:
        return int(self.body.tiling.order.size)

    @cached_property
    def saved(self) -> list[StateMember]:
        """What the checksum covers."""
        rule, n_sums = self.rule, self.weights.shape[1]
        number = self.program.format.number_type
        count = (len(self.weights) + rule.grow) * n_sums
        members = [
            StateMember("weight", number, count, "an offset, then each centre, for each output")
        ]
        if rule.method == "rls":
            size = self.program.network.n_centers + 1
            members += [
                StateMember(
                    "factor", "float", max(1, size * (size - 1) // 2), "U of the covariance U D U'"
                ),
                StateMember("variance", "float", size, "its D"),
            ]
        if rule.grow:
            members += [
                StateMember(
                    "grown", "float", rule.grow * self.body.layer.geometry.n_axes, "new centres"
                ),
                StateMember("n_grown", "uint32_t", 1, "how many of them are in use"),
            ]
        return members

    @cached_property
    def scratch(self) -> list[StateMember]:
        """Room for one call to learn, kept here so that the stack does not grow with the model."""
        if self.rule.method == "rls":
            return [
                StateMember("value", "float", len(self.weights), "basis values"),
                StateMember("gain", "float", self.saved[2].length, "of each weight"),
            ]
        n_tiles, lanes = self.body.tiling.order.shape
        near = StateMember("nearby", "near_t", n_tiles, "tiles to update", words=1 + lanes)
        grown = StateMember("value", "float", self.rule.grow, "basis values of the new centres")
        return [near, *([grown] if self.rule.grow else []), *self.numbers.scratch]

    @cached_property
    def identity(self) -> int:
        """Differs between any two exports whose states mean different things."""
        program = self.program
        meaning = [
            program.network.fingerprint,
            program.precision,
            [member[:3] for member in self.saved],
            self.weights.tolist(),
        ]
        meaning += [self.body.tiling.order.tolist(), to_float32(self.body.layer.axis_gain).tolist()]
        return zlib.crc32(repr(meaning).encode())

    def tables(self) -> list[ConstTable]:
        number, ranges = self.program.format.number_type, self.program.ranges
        purpose = "The learned weights after a reset."
        tables = [numbers("first_weights", purpose, number, self.weights.ravel())]
        if ranges.clips.any():
            low, high = self.numbers.saturated.T
            fields = [TableField("low", number, low), TableField("high", number, high)]
            purpose = "From these on, a target is at a limit where the model clips."
            tables.append(ConstTable("saturated", purpose, fields=fields))
        fields = rank_fields(to_float32(ranges.outputs)) + self.numbers.target_fields()
        if self.program.network.output_curves:
            low, high = sum_ranges(self.program).T
            ends = [TableField("low", number, low), TableField("span", number, high - low)]
            tables.append(ConstTable("searched", "The sums that a target may have.", fields=ends))
        tables.append(
            ConstTable("targets", "The accepted range of each float target.", fields=fields)
        )
        return tables + self.numbers.tables()

    def network_of(self, members: dict[str, Array]) -> Network:
        layer, network, step = self.body.layer, self.program.network, self.numbers.weight_steps
        weights = members["weight"].reshape(-1, network.n_sums).astype(np.float64)
        change = (weights[: len(self.weights)] - self.weights) * step
        by_center = change[1:][np.argsort(self.body.tiling.order.ravel()[: network.n_centers])]
        network = replace(
            network, bias=network.bias + change[0], weights=network.weights + by_center
        )
        if not self.rule.grow:
            return network
        count = int(members["n_grown"][0])
        z = members["grown"].reshape(self.rule.grow, -1)[:count]
        points = np.zeros((len(z), network.layer.n_axes))
        points[:, layer.geometry.axes] = (z - layer.axis_shift) / layer.axis_gain
        return with_centers(network, points, weights[len(self.weights) :][:count] * step)


def lower_learning(program: Program, rule: LearningRule) -> Learning:
    body = program.body.centers("--with learn")
    numbers = program.format.lower_learning(program, rule)
    weights, order = numbers.weights, body.tiling.order.ravel()
    by_slot = np.where(order[:, None] == PADDING, 0, weights[1:][order])
    learning = Learning(program, body, rule, numbers, np.vstack([weights[:1], by_slot]))
    if learning.size > MAX_STATE_BYTES:
        smaller = "Use --learn-method nlms" if rule.method == "rls" else "Lower --grow"
        raise InputError(
            f"learning would need a state of {learning.size:,} bytes, and the limit is "
            f"{MAX_STATE_BYTES:,}. {smaller}, or shrink the model with `rbfgen reduce`."
        )
    return learning
