"""The weighted sums in float32, simulated so that they round where the C does."""

from dataclasses import dataclass

import numpy as np

from rbfgen.arrays import Array
from rbfgen.lower.centers import Centers
from rbfgen.lower.float32.activations import FloatActivation
from rbfgen.lower.float32.distances import Factored, ordered_product


@dataclass(frozen=True)
class FloatCenters(Centers):
    activation: FloatActivation

    def add_up(self, z: Array) -> Array:
        sums = ordered_product(self.values(z), self.dense_weights)
        if self.layer.distances.form == Factored.form:
            sums *= self.activation(np.square(z).sum(axis=1, keepdims=True))
        if self.linear is not None:
            sums += ordered_product(z, self.linear)
        return np.asarray(sums + self.start)
