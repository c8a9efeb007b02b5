"""The constants of the float32 learning rules, in the units of the chip's basis and axes."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from rbfgen.arrays import Array
from rbfgen.lower.curves.outputs import BISECTIONS, sum_ranges
from rbfgen.lower.float32.centers import FloatCenters
from rbfgen.lower.geometry import OCTAVES_PER_S
from rbfgen.lower.learning import LearningNumbers
from rbfgen.lower.program import Program
from rbfgen.lower.tables import ConstTable, TableField, numbers
from rbfgen.model.learning import (
    GROWTH_ENERGY,
    RLS_PRIOR,
    LearningRule,
    grown_inverse_widths,
    growth_errors,
)

_MIN_ENERGY = 2.0**-20  # a tile whose squared basis values sum to less is left alone
_GROWTH_OCTAVES = 30  # past which a grown centre adds less than a float's rounding


@dataclass(frozen=True)
class FloatLearning(LearningNumbers):
    grows: bool
    one: float  # the basis value at a centre
    min_energy: float
    first_variance: float
    settled_doubt: float
    growth_energy: float
    growth_errors: Array
    growth_inverse_widths: Array
    growth_cutoff: float

    def tables(self) -> list[ConstTable]:
        purpose = "The inverse width of a grown centre along each axis."
        table = numbers("grown_inverse_widths", purpose, "float", self.growth_inverse_widths)
        return [table] if self.grows else []

    def target_fields(self) -> list[TableField]:
        return [TableField("bad_error", "float", self.growth_errors)] if self.grows else []


def lower_float_learning(program: Program, rule: LearningRule) -> FloatLearning:
    network, ranges, body = program.network, program.ranges, cast(FloatCenters, program.body)
    one, unit, geometry = body.activation.amplitude, body.activation.unit, body.layer.geometry
    inverse_widths = np.zeros(geometry.n_axes)
    if rule.grow and len(geometry.axes):
        inverse_widths = grown_inverse_widths(network)[geometry.axes] / body.layer.axis_gain
    ends = ranges.outputs
    if network.output_curves:  # bisection stops short of a limit
        ends = sum_ranges(program) + np.diff(sum_ranges(program)) * [4, -4] * 0.5**BISECTIONS
    return FloatLearning(
        weights=np.vstack([np.zeros_like(body.weights[:1]), body.weights]),
        weight_steps=np.full(network.n_sums, one),
        saturated=np.where(ranges.clips, ends, [-3e38, 3e38]),
        grows=bool(rule.grow),
        one=one,
        min_energy=_MIN_ENERGY * one**2,
        first_variance=1 / (RLS_PRIOR * one**2),
        settled_doubt=rule.settled_doubt(network.n_centers + 1),
        growth_energy=GROWTH_ENERGY * one**2,
        growth_errors=growth_errors(network),
        growth_inverse_widths=inverse_widths * np.sqrt(OCTAVES_PER_S * unit),
        growth_cutoff=_GROWTH_OCTAVES * unit,
    )
