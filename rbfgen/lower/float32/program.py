"""A float32 program, and a simulation of it that rounds where the C does."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from rbfgen.arrays import Array, map_chunks
from rbfgen.lower.float32.activations import Activation
from rbfgen.lower.geometry import Geometry
from rbfgen.lower.interface import (
    Ranges,
    Result,
    apply_head,
    merge_refused,
    nearest_accepted,
    to_float32,
)
from rbfgen.lower.stages import Distances, FloatInputs, Front
from rbfgen.lower.tiling import Tiling
from rbfgen.model import Network


@dataclass(frozen=True)
class FloatProgram:
    precision: ClassVar[str] = "float32"

    network: Network
    ranges: Ranges
    geometry: Geometry
    front: Front[FloatInputs]
    activation: Activation
    tiling: Tiling
    weights: Array
    bias: Array
    linear: Array | None

    def run_float(self, X: ArrayLike) -> Result:
        """As NAME_predict. Compilers may fuse and reorder, so compare under a tolerance."""
        inputs = self.front.inputs
        with np.errstate(all="ignore"):
            values = self.network.as_rows(X)[:, inputs.slots].astype(np.float32)
            statuses, held = nearest_accepted(values, inputs.limits)
            sums = map_chunks(self.sums, held, len(self.weights))
        result = apply_head(self.network, self.ranges, sums, to_float32(self.ranges.outputs))
        if self.network.classes:
            result = result._replace(outputs=self.network.classes.scores(sums))
        return merge_refused(statuses, result)

    def sums(self, used_inputs: Array) -> Array:
        z = locate(self.front, used_inputs)
        values = self.activation(distances(self.front.distances, z)) * self.tiling.visited(z)
        weights = self.network.spread(self.weights[: self.network.n_centers])
        sums = _ordered_product(values, self.geometry.padded(weights))
        if self.front.distances.form == "factored":
            sums *= self.activation(np.square(z).sum(axis=1, keepdims=True))
        if self.linear is not None:
            sums += _ordered_product(z, self.linear)
        return np.asarray(sums + self.bias)


def locate(front: Front[FloatInputs], used_inputs: Array) -> Array:
    if not len(front.inputs.slots):
        return np.zeros((len(used_inputs), 1), np.float32)
    x = (used_inputs - front.inputs.offset) * front.inputs.scale
    if front.projection is None:
        return np.asarray(x)
    return np.asarray(_ordered_product(x, front.projection.matrix) + front.projection.start)


def distances(stage: Distances, z: Array) -> Array:
    t = np.zeros((len(z), len(stage.centers)), np.float32)
    if stage.norms is not None:
        t += np.square(z).sum(axis=1, keepdims=True) + stage.norms
    for axis, centers in enumerate(stage.centers.T.copy()):
        value = z[:, axis, None]
        if stage.stretch is not None:
            t += np.square(value * stage.stretch[:, axis] + centers)
        else:
            t += np.square(value - centers) if stage.form == "difference" else value * centers
    return t if stage.gains is None else np.asarray(t * stage.gains)


def _ordered_product(left: Array, right: Array) -> Array:
    """left @ right, summed term by term: BLAS would be more exact than the chip."""
    columns = [np.add.accumulate(left * column, axis=1)[:, -1] for column in right.T]
    return np.column_stack(columns).astype(np.float32)
