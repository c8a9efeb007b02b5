"""The state that a chip learns into, and the way back from it to a Network."""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rbfgen.arrays import Array, Floats
from rbfgen.errors import InputError
from rbfgen.lower.fixed.learning import FixedLearning, lower_fixed_learning
from rbfgen.lower.fixed.reference import FixedProgram
from rbfgen.lower.float32.program import FloatProgram
from rbfgen.lower.geometry import OCTAVES_PER_S
from rbfgen.lower.interface import checksum, to_float32
from rbfgen.lower.tiling import PADDING
from rbfgen.model import Network
from rbfgen.model.learning import (
    GROWTH_ENERGY,
    GROWTH_ERROR,
    RLS_PRIOR,
    LearningRule,
    grown_inverse_widths,
    with_centers,
)

MOST_STATE_BYTES = 256 << 10
_LEAST_ENERGY = 2.0**-20  # a tile whose squared basis values sum to less is left alone
_NUMPY_TYPES = {"float": "<f4", "int32_t": "<i4", "uint32_t": "<u4"}


class Member(NamedTuple):
    """An array in the state. Every one is made of 32-bit words, so the struct has no padding."""

    name: str
    type: str  # a number, or one of the model's own structs if `words` is above 1
    length: int
    remark: str
    words: int = 1  # in each element


@dataclass(frozen=True)
class FloatLearning:
    """The constants of the float32 rules, in the units of the chip's basis values and axes."""

    one: float
    least_energy: float
    first_variance: float
    settled_doubt: float
    growth_energy: float
    growth_errors: Array
    growth_stretch: Array
    growth_cutoff: float
    saturated: Array  # from this (low, high) on, a target is at a clipping limit


@dataclass(frozen=True)
class Learning:
    program: FloatProgram | FixedProgram
    rule: LearningRule
    numbers: FloatLearning | FixedLearning
    weights: Array  # after a reset: the offset, then one row for each slot of each tile

    @property
    def n_slots(self) -> int:
        return int(self.program.tiling.order.size)

    @cached_property
    def saved(self) -> list[Member]:
        """What the checksum covers."""
        rule, n_sums = self.rule, self.weights.shape[1]
        number = "float" if isinstance(self.numbers, FloatLearning) else "int32_t"
        count = (len(self.weights) + rule.grow) * n_sums
        members = [Member("weight", number, count, "an offset, then each centre, for each output")]
        if rule.method == "rls":
            size = self.program.network.n_centers + 1
            members += [
                Member(
                    "factor", "float", max(1, size * (size - 1) // 2), "U of the covariance U D U'"
                ),
                Member("variance", "float", size, "its D"),
            ]
        if rule.grow:
            members += [
                Member("grown", "float", rule.grow * self.program.geometry.n_axes, "new centres"),
                Member("n_grown", "uint32_t", 1, "how many of them are in use"),
            ]
        return members

    @cached_property
    def scratch(self) -> list[Member]:
        """Room for one call to learn, kept here so that the stack does not grow with the model."""
        if self.rule.method == "rls":
            return [
                Member("value", "float", len(self.weights), "basis values"),
                Member("gain", "float", self.saved[2].length, "of each weight"),
            ]
        n_tiles, lanes = self.program.tiling.order.shape
        near = Member("nearby", "near_t", n_tiles, "tiles to update", words=1 + lanes)
        grown = Member("value", "float", self.rule.grow, "basis values of the new centres")
        if isinstance(self.numbers, FixedLearning):
            return [near, Member("dither", "uint32_t", 1, "a random number, to round updates by")]
        return [near, grown] if self.rule.grow else [near]

    @property
    def saved_bytes(self) -> int:
        return 4 * (2 + sum(member.length for member in self.saved))

    @property
    def size(self) -> int:
        return self.saved_bytes + 4 * sum(part.length * part.words for part in self.scratch)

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
        meaning += [program.tiling.order.tolist(), to_float32(program.front.axis_gain).tolist()]
        return zlib.crc32(repr(meaning).encode())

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
        return self._network(
            {
                m.name: part.view(_NUMPY_TYPES[m.type])
                for m, part in zip(self.saved, parts, strict=True)
            }
        )

    def _network(self, members: dict[str, Array]) -> Network:
        program, numbers, network = self.program, self.numbers, self.program.network
        step: Floats | float = (
            numbers.one if isinstance(numbers, FloatLearning) else numbers.weight_steps
        )
        weights = members["weight"].reshape(-1, network.n_sums).astype(np.float64)
        change = (weights[: len(self.weights)] - self.weights) * step
        by_center = change[1:][np.argsort(program.tiling.order.ravel()[: network.n_centers])]
        network = replace(
            network, bias=network.bias + change[0], weights=network.weights + by_center
        )
        if not self.rule.grow:
            return network
        count = int(members["n_grown"][0])
        z = members["grown"].reshape(self.rule.grow, -1)[:count]
        points = np.zeros((len(z), network.layer.n_axes))
        points[:, program.geometry.axes] = (z - program.front.axis_shift) / program.front.axis_gain
        return with_centers(network, points, weights[len(self.weights) :][:count] * step)


def lower_learning(program: FloatProgram | FixedProgram, rule: LearningRule) -> Learning:
    numbers: FloatLearning | FixedLearning
    if isinstance(program, FixedProgram):
        numbers = lower_fixed_learning(program, rule.rate)
        weights = numbers.weights
    else:
        numbers = _float_numbers(program, rule)
        weights = np.vstack([np.zeros_like(program.weights[:1]), program.weights])
    order = program.tiling.order.ravel()
    by_slot = np.where(order[:, None] == PADDING, 0, weights[1:][order])
    learning = Learning(program, rule, numbers, np.vstack([weights[:1], by_slot]))
    if learning.size > MOST_STATE_BYTES:
        smaller = "Use --learn-method nlms" if rule.method == "rls" else "Lower --grow"
        raise InputError(
            f"learning would need a state of {learning.size:,} bytes, and the limit is "
            f"{MOST_STATE_BYTES:,}. {smaller}, or shrink the model with `rbfgen reduce`."
        )
    return learning


def _float_numbers(program: FloatProgram, rule: LearningRule) -> FloatLearning:
    network, one, unit = program.network, program.activation.amplitude, program.activation.unit
    stretch = np.zeros(program.geometry.n_axes)
    if rule.grow and len(program.geometry.axes):
        stretch = grown_inverse_widths(network)[program.geometry.axes] / program.front.axis_gain
    return FloatLearning(
        one,
        least_energy=_LEAST_ENERGY * one**2,
        first_variance=1 / (RLS_PRIOR * one**2),
        settled_doubt=rule.settled_doubt(network.n_centers + 1),
        growth_energy=GROWTH_ENERGY * one**2,
        growth_errors=GROWTH_ERROR * np.array([column.span for column in network.outputs]),
        growth_stretch=stretch * np.sqrt(OCTAVES_PER_S * unit),
        growth_cutoff=30 * unit,
        saturated=np.where(program.ranges.clips, program.ranges.outputs, [-3e38, 3e38]),
    )
