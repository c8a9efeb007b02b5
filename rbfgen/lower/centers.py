"""The usual body: distances to centres, a basis function of each, and weighted sums of those."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from rbfgen.arrays import Array, map_chunks
from rbfgen.lower.cost import TileCost
from rbfgen.lower.layer import ChipLayer, describe_centers
from rbfgen.lower.program import Body
from rbfgen.lower.tables import ConstTable, numbers
from rbfgen.lower.tiling import Tiling
from rbfgen.model import Network

_WIDTHS = {
    "shared": "one shared width",
    "per_center": "a width each",
    "per_input": "a width for each centre and input",
}


class Activation(ABC):
    """A basis function as the C computes it."""

    amplitude: float  # the factor by which its values exceed the model's
    error: float  # relative
    method: str  # as --exp names it

    @abstractmethod
    def __call__(self, t: Array) -> Array: ...

    @abstractmethod
    def tables(self) -> list[ConstTable]: ...


@dataclass(frozen=True)
class Centers(Body):
    """sums = start + basis(distances(z)) @ weights + z @ linear"""

    template = "centers"

    network: Network
    layer: ChipLayer
    activation: Activation
    tiling: Tiling
    weights: Array  # laid out as the network's own
    start: Array
    linear: Array | None
    cost: TileCost

    @property
    def description(self) -> str:
        network = self.network
        basis = network.basis.replace("_", " ").replace("gaussian", "Gaussian")
        return f"{network.n_centers} {basis} centres with {_WIDTHS[network.layer.width_layout]}"

    @property
    def instructions(self) -> int:
        return self.cost.instructions(len(self.tiling.order), self.tiling.lanes)

    @property
    def dense_weights(self) -> Array:
        """With one column for each sum."""
        weights = self.network.spread(self.weights[: self.network.n_centers])
        return self.layer.geometry.padded(weights)

    @property
    def tile_words(self) -> int:
        lanes = self.tiling.lanes
        weight_words = -(-lanes // self.layer.format.weights_per_word)
        n_weights = int(self.weights.shape[1])
        return self.layer.distances.first_rows["weights"] * lanes + n_weights * weight_words

    def centers(self, feature: str) -> "Centers":
        return self

    def values(self, z: Array) -> Array:
        """Of the basis, for each row and centre. Those of skipped groups are 0."""
        return np.asarray(self.activation(self.layer.distances(z)) * self.tiling.visited(z))

    def sums(self, x: Array) -> Array:
        return map_chunks(lambda rows: self.add_up(self.layer.locate(rows)), x, len(self.weights))

    @abstractmethod
    def add_up(self, z: Array) -> Array:
        """The sums for each row of z."""

    def tables(self) -> list[ConstTable]:
        format, tiling = self.layer.format, self.tiling
        tables = self.layer.tables(tiling, self.weights, describe_centers(self.network.layer))
        tables += self.activation.tables()
        tables.append(format.start_table("starts", "The bias of each sum.", self.start))
        if self.linear is not None:
            purpose = "For each sum, its slope along each axis."
            tables.append(numbers("linear", purpose, format.number_type, self.linear.T))
        if tiling.groups:
            tables.append(tiling.groups.table(format.number_type))
        if tiling.class_tiles:
            ends = np.cumsum(tiling.class_tiles) * self.tile_words
            purpose = "The word at which each class's tiles end."
            tables.append(numbers("class_ends", purpose, "uint32_t", ends, is_parameter=False))
        return tables
