"""The distance from the training data, computed by the network's own distance kernel."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rbfgen.arrays import Array, Ints, map_chunks
from rbfgen.errors import InputError
from rbfgen.lower.geometry import Geometry
from rbfgen.lower.interface import OK
from rbfgen.lower.layer import ChipLayer, describe_centers
from rbfgen.lower.program import Program, input_tables, read_inputs
from rbfgen.lower.tables import ConstTable
from rbfgen.lower.tiling import Tiling, tile_in_order
from rbfgen.model import Network

MAX_NOVELTY = 15  # fixed point tells no larger distances apart
NOVELTY_SCALE = 1000
NOVELTY_FRACTION_BITS = 12


@dataclass(frozen=True)
class Novelty:
    network: Network
    layer: ChipLayer
    tiling: Tiling

    @property
    def fraction_bits(self) -> int:
        return round(math.log2(self.layer.distances.unit))

    def tables(self) -> list[ConstTable]:
        assert self.network.novelty_layer is not None
        described = describe_centers(self.network.novelty_layer)
        inputs = input_tables(list(self.layer.inputs), self.network)
        return inputs + self.layer.tables(self.tiling, None, described)

    def run_fixed(self, rows: ArrayLike) -> tuple[Ints, Ints]:
        """The scores and statuses of NAME_novelty_fixed."""
        layer = self.layer
        statuses, x = read_inputs(layer.inputs[1], np.asarray(rows, dtype=np.int64))

        def least(points: Array) -> Array:
            return np.asarray(layer.distances(points).min(axis=1))

        nearest = map_chunks(least, layer.locate(x), len(layer.distances.centers))
        nearest = np.minimum(nearest, MAX_NOVELTY << self.fraction_bits)
        drop = self.fraction_bits - NOVELTY_FRACTION_BITS
        steps = nearest >> drop if drop >= 0 else nearest << -drop
        scores = steps * NOVELTY_SCALE >> NOVELTY_FRACTION_BITS
        return np.where(statuses == OK, scores, MAX_NOVELTY * NOVELTY_SCALE), statuses


def lower_novelty(program: Program) -> Novelty:
    layer = program.network.novelty_layer
    if layer is None:
        raise InputError(
            "this model does not describe its training data, so it has no novelty. "
            "Train it again, or import it with typical rows."
        )
    lanes = program.body.centers("--with novelty").tiling.lanes
    geometry = Geometry.of(layer, program.ranges.inputs)
    lowered = program.format.lower_novelty(geometry, program.input_scales)
    return Novelty(program.network, lowered, tile_in_order([layer.n_centers], lanes))
