"""The weighted sums in integers. The C gives the same bits on every core."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rbfgen.arrays import Array, Floats
from rbfgen.lower.centers import Centers
from rbfgen.lower.fixed.bound import Deviation, activation_errors, partition
from rbfgen.lower.fixed.exponential import Exponential
from rbfgen.lower.fixed.outputs import IntegerOutputs
from rbfgen.portable import matmul

if TYPE_CHECKING:
    from rbfgen.lower.fixed.format import FixedFormat


@dataclass(frozen=True)
class FixedCenters(Centers):
    activation: Exponential
    format: "FixedFormat"
    units: Floats  # what one of the user's units comes to in a total
    outputs: IntegerOutputs
    error_bound: Floats
    max_active: float  # no accepted input makes the activations, each at most 1, add up to more

    @property
    def bound(self) -> Floats:
        return self.error_bound

    def add_up(self, z: Array) -> Array:
        total = self.start + self.values(z) @ self.dense_weights
        if self.linear is not None:
            total += z @ self.linear
        return np.asarray(total >> self.format.dropped_bits)

    def bound_from_raw(self) -> Floats:
        """Adds the most that the model can change within half of a float's step."""
        network, geometry = self.network, self.layer.geometry
        if not len(geometry.slots):
            return self.bound
        moves = geometry.float_steps / 2 * np.abs(geometry.scale)
        if geometry.projection is not None:
            moves = matmul(moves, np.abs(geometry.projection))
        inverse_widths = np.broadcast_to(geometry.inverse_widths, geometry.centers.shape)
        none = np.zeros(len(inverse_widths))
        deviation = Deviation(none, np.linalg.norm(inverse_widths * moves, axis=1), none)
        weights = np.abs(geometry.padded(network.dense_weights))
        boxes = partition(geometry, (weights / self.bound).max(axis=1))
        change = matmul(activation_errors(boxes, deviation, None, None), weights).max(axis=0)
        linear = geometry.along_axes(network.linear)
        tail = 0 if linear is None else matmul(moves, np.abs(linear))
        return np.asarray(self.bound + change + tail)
