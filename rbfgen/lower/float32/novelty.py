"""The novelty score in float32."""

import numpy as np

from rbfgen.arrays import Array, Floats, Ints
from rbfgen.lower.interface import Ranges, to_float32
from rbfgen.lower.novelty import Matrices, Novelty, far_float_inputs, novelty_box
from rbfgen.model import Network
from rbfgen.model.ellipsoids import MAX_FLOAT_NOVELTY
from rbfgen.model.teaching import Taught


class FloatNovelty(Novelty):
    """The reference has the C's tables and its x, and goes on in float64."""

    template = "float32"
    word_type = "float"
    max_unrolled_axes = 20  # of the FPU's 32 registers
    threshold = radius = 1.0
    max_score = MAX_FLOAT_NOVELTY
    reach = 1e11  # x is within 1 where the ellipsoids are, and no square of this overflows

    def rounded(self, coefficients: Floats, centers: Floats) -> Matrices:
        stored = to_float32(coefficients)
        biases = to_float32(-(stored * centers[:, :, None]).sum(axis=-1))
        return Matrices(stored, biases, np.zeros(biases.shape, np.int64))

    def residuals(self, matrices: Matrices, x: Array) -> Array:
        totals = self.sums(matrices, x) + matrices.biases
        return np.asarray(
            totals.reshape(*totals.shape[:2], matrices.biases[0].size)[..., : self.n_axes]
        )

    def totals(self, residuals: Array) -> Array:
        return np.asarray(np.square(residuals).sum(axis=-1))

    def pair_words(self, coefficients: Array, biases: Array, shifts: Ints) -> Array:
        return np.append(biases, coefficients.T)

    def weight_words(self, weights: Floats) -> Array:
        return weights

    def examples(self, room: int) -> Taught:
        return Taught(room)


def lower_float_novelty(network: Network, ranges: Ranges) -> FloatNovelty:
    slots, middle, half = novelty_box(network)
    inputs = far_float_inputs(ranges, slots, middle, 1 / half, FloatNovelty.reach, is_whole=False)
    # The centres follow the rounded offset and scale, so that the rounding costs nothing.
    return FloatNovelty(network, (inputs,), inputs.offset.astype(float), inputs.scale.astype(float))
