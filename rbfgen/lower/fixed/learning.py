"""Normalised LMS in integers: its numbers, the proof that they fit, and its reference.

Learned weights have 32 bits. A learned sum is a frozen sum shifted down by `headroom` bits, which
leaves room for every weight to sit at its limit at once.
"""

import math
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from rbfgen.arrays import Array, Floats, Ints
from rbfgen.errors import CheckFailed
from rbfgen.lower.curves.outputs import BISECTIONS, CurvedOutputs, sum_ranges
from rbfgen.lower.fixed.centers import FixedCenters
from rbfgen.lower.fixed.scales import whole_limits
from rbfgen.lower.interface import OK, Result, input_statuses, merge_refused
from rbfgen.lower.learning import LearningNumbers, StateMember
from rbfgen.lower.program import Program, read_inputs
from rbfgen.lower.tables import ConstTable, TableField, numbers
from rbfgen.lower.tiling import PADDING

_ROOM = 0.99 * 2**30  # for a weight, and for a change to it
_MAX_HEADROOM = 18
_DITHER_GENERATOR = (1664525, 1013904223)  # linear congruential, from Numerical Recipes


@dataclass(frozen=True)
class FixedLearning(LearningNumbers):
    scratch = (StateMember("dither", "uint32_t", 1, "a random number, to round updates by"),)

    headroom: int
    weight_bits: int  # weights saturate at this many, and a sign
    one: int  # the basis value at a centre, and that of the offset
    start: Ints
    linear: Ints | None
    sum_limits: Ints  # one step beyond the accepted range
    target_limits: Ints
    target_gain: Floats  # from a float target to a learned sum
    is_curved: bool  # then bisection takes the place of that gain
    square_shift: int  # basis values lose this many bits before they are squared
    energy_shift: int  # and a tile's sum of squares this many
    energy_bits: range  # the step halves for each of these powers of two that the energy passes
    lift: int  # from an error to a step, at the least energy
    dither_generator: tuple[int, int] = _DITHER_GENERATOR  # its multiplier and increment

    def tables(self) -> list[ConstTable]:
        low, high = self.target_limits.T
        fields = [TableField("low", "int32_t", low), TableField("span", "uint32_t", high - low)]
        purpose = "The accepted range of each integer target."
        tables = [ConstTable("targets_fixed", purpose, fields=fields)]
        columns = {"start": self.start, "low": self.sum_limits[:, 0], "high": self.sum_limits[:, 1]}
        fields = [TableField(name, "int32_t", values) for name, values in columns.items()]
        purpose = "For each learned sum: its bias and its limits."
        tables.append(ConstTable("learned_limits", purpose, fields=fields))
        if self.linear is not None:
            purpose = "The slopes of each learned sum."
            tables.append(numbers("learned_linear", purpose, "int32_t", self.linear.T))
        return tables

    def target_fields(self) -> list[TableField]:
        return [] if self.is_curved else [TableField("gain", "float", self.target_gain)]

    def exact_learner(self, program: Program) -> "FixedLearner":
        return FixedLearner(program, self)


def lower_fixed_learning(program: Program, rate: float) -> FixedLearning:
    stage, sum_limits = cast(FixedCenters, program.body), sum_ranges(program)
    bits = stage.format.bits
    word, dropped = 2.0**bits, 2.0**stage.format.dropped_bits
    one = round(stage.activation.amplitude)
    crowd = 1 + stage.max_active
    square_shift = max(0, one.bit_length() - 15)  # a tile has at most four lanes
    square = (one >> square_shift) ** 2
    energy_shift = max(0, math.ceil(square * crowd).bit_length() - 31, square.bit_length() - 20)
    least_bits = ((square >> energy_shift) - 1).bit_length()
    most_bits = math.ceil(math.log2(crowd * square)) - energy_shift
    lift = 2 * (bits - square_shift) - energy_shift - least_bits + round(math.log2(rate))

    # Everything as it would be with no headroom, from which the least headroom follows.
    weights = np.vstack([np.zeros_like(stage.weights[:1]), stage.weights]) * (word / dropped)
    start = stage.start / dropped
    linear = np.zeros((1, len(start))) if stage.linear is None else stage.linear * (word / dropped)
    span = np.diff(sum_limits)[:, 0].astype(np.float64)
    limit_bits = math.ceil(math.log2(max(1.5 * np.abs(weights).max(), span.max() * word / one)))
    limits = np.full(len(span), 2.0**limit_bits)
    axis_size = stage.format.max_axis
    reach = np.abs(start) + (limits * one * crowd + axis_size * np.abs(linear).sum(axis=0)) / word
    needs = [limits, np.abs(linear).max(axis=0), reach / 2, span * 2.0 ** max(lift, 0)]
    headroom = max(2, math.ceil(math.log2(np.max(needs) / _ROOM)))
    if headroom > _MAX_HEADROOM or (span / 2**headroom).min() < 2**11:
        raise CheckFailed(
            f"{program.precision} leaves this model no room to learn. "
            "Use --precision float32, or shrink it with `rbfgen reduce`."
        )

    def lowered(values: Array) -> Ints:
        return np.asarray(np.rint(values / 2**headroom), np.int64)

    units = stage.units / dropped / 2**headroom
    # A target is rounded to an output's step, a float one to 24 bits, and bisection is coarser.
    ends = sum_limits >> headroom
    rounding = 2.0 ** (2 - BISECTIONS if program.network.output_curves else -22)
    reach = np.ceil(units / program.output_scales + rounding * span / 2**headroom) + 1
    saturated = np.where(program.ranges.clips, ends + np.outer(reach, [1, -1]), [-_ROOM, _ROOM])
    return FixedLearning(
        headroom=headroom,
        weights=lowered(weights),
        weight_bits=limit_bits - headroom,
        weight_steps=one / word / units,
        one=one,
        start=lowered(start),
        linear=None if stage.linear is None else lowered(linear),
        sum_limits=ends + np.array([-1, 1]),
        target_limits=whole_limits(program.ranges.outputs, program.output_scales),
        saturated=saturated.astype(np.int64),
        target_gain=units,
        is_curved=bool(program.network.output_curves),
        square_shift=square_shift,
        energy_shift=energy_shift,
        energy_bits=range(least_bits, most_bits),
        lift=lift,
    )


class FixedLearner:
    """NAME_learn_fixed and NAME_predict_learned_fixed, bit for bit."""

    def __init__(self, program: Program, stage: FixedLearning) -> None:
        self.program, self.stage, self.weights = program, stage, stage.weights.copy()
        self.body = cast(FixedCenters, program.body)
        self._dither = 0

    def predict(self, rows: ArrayLike) -> Result:
        statuses, _, sums = self._evaluate(rows)
        answers = self.program.finish(self.program.main_port, sums << self.stage.headroom)
        return merge_refused(statuses, answers)

    def learn(self, row: Ints, target: Ints) -> int:
        stage, outputs = self.stage, self.body.outputs
        statuses, values, sums = self._evaluate(row[None])
        status = int(statuses[0] or input_statuses(target[None], stage.target_limits)[0])
        if status != OK:
            return status
        if isinstance(curved := self.program.main_port.outputs, CurvedOutputs):
            wanted = curved.sums_for(target) >> stage.headroom
        else:
            middle = 2 * (target - outputs.base) + 1 << outputs.right
            wanted = middle >> 1 + outputs.left + stage.headroom
        order, squares = self.body.tiling.order, np.square(values[0] >> stage.square_shift)
        energies = np.where(order == PADDING, 0, squares[1:][order]).sum(axis=1)
        energies >>= stage.energy_shift
        energy = energies.sum() + (squares[0] >> stage.energy_shift)
        halvings = sum(energy > 1 << bits for bits in stage.energy_bits)
        miss, (low, high) = wanted - sums[0], stage.saturated.T
        miss[((wanted <= low) & (miss > 0)) | ((wanted >= high) & (miss < 0))] = 0
        step = miss << max(stage.lift, 0) >> halvings + max(-stage.lift, 0)

        near = order[energies > 0]
        touched = np.append(0, 1 + near[near != PADDING])
        # Any fixed rounding has a bias, which adds up in weights that the input leaves free.
        multiplier, increment = stage.dither_generator
        self._dither = (self._dither * multiplier + increment) % 2**32
        bits = self.body.format.bits
        change = values[0, touched, None] * step + (self._dither >> 32 - bits) >> bits
        changed = self.weights[touched] + change
        self.weights[touched] = np.clip(
            changed, -(1 << stage.weight_bits), (1 << stage.weight_bits) - 1
        )
        return OK

    def _evaluate(self, rows: ArrayLike) -> tuple[Ints, Ints, Ints]:
        program, stage, bits = self.program, self.stage, self.body.format.bits
        statuses, x = read_inputs(program.main_port.inputs, np.asarray(rows, dtype=np.int64))
        z = self.body.layer.locate(x)
        values = self.body.values(z)
        values = np.hstack(
            [np.full((len(z), 1), stage.one), values * bool(program.network.n_centers)]
        )
        sums = stage.start + (values[:, :, None] * self.weights >> bits).sum(axis=1)
        if stage.linear is not None:
            sums += (z[:, :, None] * stage.linear >> bits).sum(axis=1)
        return statuses, values, np.clip(sums, *stage.sum_limits.T)
