"""The novelty score in integers, which q15 and q31 share.

x has 16 bits where the ellipsoids are. An input beyond them makes a longer x, and then all of x is
shifted right until it fits, and each residual left again. So no sum overflows: a row's coefficients
add up to less than 2 ** 15 in size, which keeps their products within 2 ** 30, and so is its bias.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rbfgen.arrays import Array, Floats, Ints
from rbfgen.lower.fixed.scales import INT32_MAX, whole_limits
from rbfgen.lower.interface import Ranges
from rbfgen.lower.novelty import NOVELTY_SCALE, Matrices, Novelty, far_float_inputs, novelty_box
from rbfgen.lower.ports import InputStage
from rbfgen.lower.tables import ConstTable, TableField
from rbfgen.model import Network
from rbfgen.model.teaching import Taught

_X_BITS = 15
_REACH = 2**26  # of x: over 2,000 radii from every ellipsoid
_MAX_RESIDUAL = 2**29  # so that the difference of two fits
_SQUARE_BITS = 12  # dropped from a square
_MAX_COARSE = 32_000  # of a far residual without its low bits: its square passes the largest score
_SHIFT_MASK = 31  # a bias holds its row's shift in these bits
_MIN_SHIFT, _MAX_SHIFT = 2, 24
_WEIGHT_BITS = 16


@dataclass(frozen=True)
class FarIntegerInputs(InputStage):
    """x = (input - middle) >> right << left, towards zero, and no further than _REACH."""

    middle: Ints
    right: Ints
    left: Ints

    def scaled(self, held: Array) -> Array:
        sizes = np.minimum(np.abs(held - self.middle) >> self.right, _REACH >> self.left)
        return np.asarray(np.sign(held - self.middle) * (sizes << self.left))

    def table(self, names: Sequence[str]) -> ConstTable:
        low, high = self.limits.T
        fields = [
            TableField("low", "int32_t", low),
            TableField("span", "uint32_t", high - low),
            TableField("middle", "int32_t", self.middle),
            TableField("right", "uint32_t", self.right),
            TableField("left", "uint32_t", self.left),
        ]
        purpose = "The accepted range and the scaling of each integer input that is used."
        return ConstTable("inputs_fixed", purpose, fields=fields, remarks=[f'"{n}"' for n in names])


def pair_scores(residuals: Array) -> Array:
    """Of each two along the last axis. Those that fit 16 bits are squared whole."""
    pairs = residuals.reshape(*residuals.shape[:-1], residuals.shape[-1] // 2, 2)
    is_near = ((pairs >= -(2**15)) & (pairs < 2**15)).all(axis=-1)
    fine = np.square(pairs).sum(axis=-1) + (1 << _SQUARE_BITS - 1) >> _SQUARE_BITS
    coarse = np.minimum(np.abs(pairs) >> _SQUARE_BITS // 2, _MAX_COARSE)
    return np.asarray(np.where(is_near, fine, np.square(coarse).sum(axis=-1)))


class _WholeTaught(Taught):
    threshold = NOVELTY_SCALE

    def score(self, offset: Array) -> float:
        return int(pair_scores(offset).sum())

    def step(self, offset: Array, bits: int) -> Array:
        return np.asarray(offset >> bits)


class FixedNovelty(Novelty):
    template = "fixed"
    word_type = "uint32_t"
    threshold = NOVELTY_SCALE
    max_score = 1_000_000 * NOVELTY_SCALE
    radius = math.sqrt(NOVELTY_SCALE << _SQUARE_BITS)
    reach = _REACH
    max_unrolled_axes = 6  # beyond, x spills to the stack and only the code grows
    max_residual, max_coarse = _MAX_RESIDUAL, _MAX_COARSE

    def rounded(self, coefficients: Floats, centers: Floats) -> Matrices:
        # Only a taught centre lies beyond 16 bits.
        products = np.abs(coefficients) * np.maximum(np.abs(centers), 2**_X_BITS)[:, :, None]
        room = 0.99 * 2**30 / np.maximum(products.sum(axis=-1), 1.0)
        shifts = np.clip(np.frexp(room)[1] - 1, _MIN_SHIFT, _MAX_SHIFT).astype(np.int64)
        # A row too steep for the least shift is flattened, which `check_resolution` then finds.
        coefficients = coefficients * np.minimum(room / 2**_MIN_SHIFT, 1)[..., None]
        whole = np.rint(np.ldexp(coefficients, shifts[..., None]))
        # The half rounds the residual to nearest.
        biases = np.ldexp(0.5, shifts) - (whole * centers[:, :, None]).sum(axis=-1)
        biases = np.rint((biases - shifts) / (_SHIFT_MASK + 1)) * (_SHIFT_MASK + 1) + shifts
        return Matrices(whole.astype(np.int64), biases.astype(np.int64), shifts)

    def residuals(self, matrices: Matrices, x: Array) -> Array:
        lengths = np.frexp(np.abs(x).max(axis=1))[1].astype(np.int64)
        far = np.maximum(lengths - _X_BITS, 0)[:, None, None, None]
        totals = self.sums(matrices, x >> far[:, :, 0, 0]) + (matrices.biases >> far)
        most = _MAX_RESIDUAL >> far
        residuals = np.clip(totals >> matrices.shifts, -most, most) << far
        return np.asarray(
            residuals.reshape(*totals.shape[:2], matrices.biases[0].size)[..., : self.n_axes]
        )

    def totals(self, residuals: Array) -> Array:
        return np.asarray(pair_scores(residuals).sum(axis=-1))

    def pair_words(self, coefficients: Array, biases: Array, shifts: Ints) -> Array:
        return np.asarray(
            np.append(biases, coefficients[0] & 0xFFFF | coefficients[1] << 16) & 0xFFFFFFFF
        )

    def weight_words(self, weights: Floats) -> Array:
        return np.asarray(np.minimum(np.rint(np.ldexp(weights, _WEIGHT_BITS)), 2**28), np.int64)

    def examples(self, room: int) -> Taught:
        return _WholeTaught(room)


def lower_fixed_novelty(network: Network, ranges: Ranges, input_scales: Floats) -> FixedNovelty:
    slots, middle, half = novelty_box(network)
    scales = input_scales[slots]
    whole_middle = np.clip(np.rint(middle * scales), -INT32_MAX, INT32_MAX)
    half = half * scales + np.abs(middle * scales - whole_middle)
    shifts = np.clip(_X_BITS - np.frexp(half)[1], -31, 24).astype(np.int64)
    middle, gain = whole_middle / scales, np.ldexp(scales, shifts)
    integers = FarIntegerInputs(
        slots,
        whole_limits(ranges.inputs[slots], scales).clip(-INT32_MAX, INT32_MAX),
        whole_middle.astype(np.int64),
        right=np.maximum(-shifts, 0),
        left=np.maximum(shifts, 0),
    )
    floats = far_float_inputs(ranges, slots, middle, gain, _REACH, is_whole=True)
    return FixedNovelty(network, (floats, integers), middle, gain)
