"""The distance from the training data, computed by the network's own distance kernel."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rbfgen.arrays import Array, Ints, map_chunks
from rbfgen.errors import CheckFailed, InputError
from rbfgen.lower.fixed import reference
from rbfgen.lower.fixed.front import fixed_front
from rbfgen.lower.fixed.stages import FixedInputs
from rbfgen.lower.float32.front import float_front
from rbfgen.lower.float32.program import FloatProgram
from rbfgen.lower.geometry import Geometry
from rbfgen.lower.interface import OK, input_statuses
from rbfgen.lower.stages import FloatInputs, Front
from rbfgen.lower.tiling import Tiling, tile_in_order

MOST_NOVELTY = 15  # fixed point tells no larger distances apart
NOVELTY_SCALE = 1000
NOVELTY_FRACTION_BITS = 12
_MOST_ERROR = 0.03  # of the distance, at the threshold


@dataclass(frozen=True)
class Novelty:
    front: Front[FloatInputs] | Front[FixedInputs]
    tiling: Tiling
    bits: int = 0  # in fixed point

    @property
    def fraction_bits(self) -> int:
        return round(math.log2(self.front.distances.unit))

    def run_fixed(self, rows: ArrayLike) -> tuple[Ints, Ints]:
        """The scores and statuses of NAME_novelty_fixed."""
        stage, distances = self.front.inputs, self.front.distances
        assert isinstance(stage, FixedInputs)
        values = np.asarray(rows, dtype=np.int64)[:, stage.slots]
        statuses = input_statuses(values, stage.limits)
        x = reference.convert_fixed(stage, self.bits, values[statuses == OK])
        z = reference.locate(self.front.projection, self.bits, x)

        def least(points: Array) -> Array:
            return np.asarray(reference.distances(distances, self.bits, points).min(axis=1))

        nearest = map_chunks(least, z, len(distances.centers))
        nearest = np.minimum(nearest, MOST_NOVELTY << self.fraction_bits)
        drop = self.fraction_bits - NOVELTY_FRACTION_BITS
        steps = nearest >> drop if drop >= 0 else nearest << -drop
        scores = np.full(len(values), MOST_NOVELTY * NOVELTY_SCALE)
        scores[statuses == OK] = steps * NOVELTY_SCALE >> NOVELTY_FRACTION_BITS
        return scores, statuses


def lower_novelty(program: FloatProgram | reference.FixedProgram) -> Novelty:
    layer = program.network.novelty_layer
    if layer is None:
        raise InputError(
            "this model does not describe its training data, so it has no novelty. "
            "Train it again, or import it with typical rows."
        )
    geometry = Geometry.of(layer, program.ranges.inputs)
    tiling = tile_in_order([layer.n_centers], program.tiling.lanes)
    if isinstance(program, FloatProgram):
        front = float_front(
            geometry, "stretched" if geometry.layout == "per_input" else "difference"
        )
        if not geometry.t_max.max() < 1e37:
            raise CheckFailed("the novelty of this model overflows a C float. Narrow its --range.")
        return Novelty(front, tiling)
    whole_front, deviation, _ = fixed_front(geometry, program.input_scales, program.bits)
    if (deviation.relative + deviation.absolute + deviation.t).max() > _MOST_ERROR:
        raise CheckFailed(
            f"{program.precision} cannot resolve the novelty threshold across this input range. "
            "Use --precision q31 or float32, or narrow the inputs with --range."
        )
    return Novelty(whole_front, tiling, program.bits)
