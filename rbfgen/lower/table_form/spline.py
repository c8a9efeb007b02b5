"""A B-spline on a grid of cells: its stored numbers, the C's arithmetic, and the error of that.

Along each input, a value is a blend of two or three neighbouring coefficients. The weights are
never negative and add up to exactly 1, and they only ever move towards later coefficients as the
position rises. So in integers, where each blend is rounded down, coefficients that rise along an
input give values that rise along it, to the last bit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rbfgen.arrays import Array, Floats, Ints, map_chunks
from rbfgen.lower.piecewise.knots import (
    FLOAT,
    FLOAT_ROUNDING,
    Knots,
    exponent_of,
    power_of_two_below,
)
from rbfgen.lower.table_form.goal import spread_along

BYTE = 8
WEIGHT_BITS = {16: 16, 32: 30}  # so that a weight of 1 fits an int32_t
# How far the rounding of t and of the weights can move a blend, in steps of t, times the largest
# difference between neighbouring coefficients. With even cells: 1 for t, 1 for 1 - t and 1.5 for
# each outer weight. With free knots t is off by up to 5, at up to twice the slope.
_STEPS_OFF = {True: 5, False: 17}


@dataclass(frozen=True)
class Axis:
    """The cells along one input. With t going from 0 to 1 across a cell, the weights are

    degree 1:  1 - t,  t
    degree 2:  first * (1 - t)^2,  the rest,  last * t^2
    """

    bits: int
    degree: int
    knots: Knots
    is_even: bool  # each cell is 2 ** -index_bits wide, so that a shift finds it

    @classmethod
    def even(cls, bits: int, degree: int, n_cells: int) -> "Axis":
        edges = np.arange(n_cells + 1) / (1 << max(1, (n_cells - 1).bit_length()))
        return cls(bits, degree, Knots.between(edges), True)

    @property
    def n_coefficients(self) -> int:
        return len(self.knots) + self.degree

    @property
    def index_bits(self) -> int:
        return int(-exponent_of(self.knots.widths)[0])

    @property
    def one(self) -> int:
        """What the weights add up to."""
        return 1 if self.bits == FLOAT else 1 << WEIGHT_BITS[self.bits]

    @cached_property
    def gains(self) -> Array:
        """From the place in a cell to t. In integers, times one / 2 and after the knot's shift."""
        if self.bits == FLOAT:
            return (1 / self.knots.widths).astype(np.float32)
        gains = np.floor(self.one // 2 * self.knots.reach / self.knots.widths)
        return np.minimum(gains, self.one - 1).astype(np.int64)

    @cached_property
    def outer_weights(self) -> Array:
        """(first, last) of each cell, which make the slope continuous at the knots."""
        widths = np.pad(self.knots.widths, 1, mode="edge")
        shares = widths[1:] / (widths[:-1] + widths[1:])
        if self.bits == FLOAT:
            return np.column_stack([shares[:-1], 1 - shares[1:]]).astype(np.float32)
        whole = np.clip(np.rint(shares * self.one), 1, self.one - 1).astype(np.int64)
        return np.column_stack([whole[:-1], self.one - whole[1:]])

    def ideal_weights(self, positions: Floats) -> tuple[Ints, Floats]:
        """Each position's cell, and its weights in exact arithmetic."""
        cell = self.knots.piece_at(positions)
        t = (positions - self.knots.starts[cell]) / self.knots.widths[cell]
        return cell, self._real_weights(t, self.outer_weights[cell].astype(np.float64) / self.one)

    def run(self, positions: Array) -> tuple[Ints, Array]:
        """The same as the C computes them."""
        if self.bits == FLOAT:
            cell, beyond = self.knots.locate_float(positions)
            return cell, self._real_weights(beyond * self.gains[cell], self.outer_weights[cell])
        fraction = WEIGHT_BITS[self.bits]
        cell, t = self.knots.locate_whole(positions, fraction)
        t = t * self.gains[cell] >> fraction - 1
        if self.degree == 1:
            return cell, np.column_stack([self.one - t, t])
        squares = np.square(np.column_stack([self.one - 1 - t, t])) >> fraction
        first, last = (squares * self.outer_weights[cell] >> fraction).T
        return cell, np.column_stack([first, self.one - first - last, last])

    def _real_weights(self, t: Array, outer: Array) -> Array:
        if self.degree == 1:
            return np.column_stack([1 - t, t])
        first, last = (np.square(np.column_stack([1 - t, t])) * outer).T
        return np.column_stack([first, 1 - first - last, last])

    def blend(self, coefficients: Floats, positions: Floats, axis: int) -> Floats:
        """Exactly, along one axis of an array."""
        cell, weights = self.ideal_weights(positions)
        total = np.zeros(())
        for offset, weight in enumerate(weights.T):
            near = np.take(coefficients, cell + offset, axis)
            total = total + near * spread_along(weight, axis, coefficients.ndim)
        return total


@dataclass(frozen=True)
class Spline:
    """sum = base + quantum * (the blend of the coefficients along every axis, the last first)"""

    axes: Sequence[Axis]
    coefficients: Floats  # (*along each axis, sums); in integers, whole and not negative
    stored_bits: int
    base: Floats
    quanta: Floats  # powers of two; but for bytes, which have no bit to waste, whole numbers

    @classmethod
    def rounded(cls, axes: Sequence[Axis], exact: Floats, stored_bits: int) -> "Spline":
        """Rounding keeps the coefficients' order, and so their monotony."""
        bits, flat = axes[0].bits, exact.reshape(-1, exact.shape[-1])
        if bits == FLOAT:
            none = np.zeros(exact.shape[-1])
            return cls(axes, exact.astype(np.float32).astype(np.float64), 32, none, none + 1)
        quanta = quanta_for(np.ptp(flat, axis=0) + 2, stored_bits)
        lost = _rounded_down(len(axes), quanta, bits, stored_bits)
        base = np.floor(flat.min(axis=0) + lost)
        return cls(axes, np.rint((exact + lost - base) / quanta), stored_bits, base, quanta)

    @property
    def bits(self) -> int:
        return self.axes[0].bits

    @property
    def spare_bits(self) -> int:
        """The bits that the first blend keeps below a coefficient's last, if another follows."""
        return _spare_bits(len(self.axes), self.bits, self.stored_bits)

    @property
    def right_shifts(self) -> Ints:
        """From the last blend to each sum."""
        applied = np.full(len(self.quanta), BYTE) if self.has_gains else exponent_of(self.quanta)
        return WEIGHT_BITS[self.bits] + self.spare_bits - applied

    @property
    def has_gains(self) -> bool:
        """If so, the shift leaves 8 fraction bits, and a product applies the quantum."""
        return self.stored_bits == BYTE

    def run(self, positions: Array) -> Array:
        """As the C, for rows of whole positions or float32 ones."""
        return map_chunks(self._run, positions, 27 * self.coefficients.shape[-1])

    def _run(self, positions: Array) -> Array:
        located = [axis.run(along) for axis, along in zip(self.axes, positions.T, strict=True)]
        offsets = np.indices([axis.degree + 1 for axis in self.axes])
        index = [np.add.outer(cell, each) for (cell, _), each in zip(located, offsets, strict=True)]
        values = self.coefficients[tuple(index)].astype(positions.dtype)
        for axis, (_, weights) in reversed(list(enumerate(located))):
            terms = values * np.expand_dims(weights, (*range(1, axis + 1), -1))
            values = np.add.accumulate(terms, axis=-2)[..., -1, :]
            if axis and self.bits != FLOAT:
                is_first = axis == len(self.axes) - 1
                values = values >> WEIGHT_BITS[self.bits] - self.spare_bits * is_first
        if self.bits == FLOAT:
            return np.asarray(values)
        values = values >> self.right_shifts
        if self.has_gains:
            values = values * self.quanta.astype(np.int64) >> BYTE
        return np.asarray(values + self.base.astype(np.int64))

    def ideal(self, positions: Sequence[Floats]) -> Floats:
        """On a lattice: the exact spline that `run` stays within `noise` of."""
        values = blend_all(self.axes, self.coefficients, positions)
        return values if self.bits == FLOAT else self.base + values * self.quanta - self._lost

    @property
    def _lost(self) -> Floats:
        return _rounded_down(len(self.axes), self.quanta, self.bits, self.stored_bits)

    def noise(self, positions: Sequence[Floats]) -> Floats:
        """On a lattice: the most that rounding moves the sums anywhere in each point's cell."""
        if self.bits == FLOAT:
            sizes = np.abs(self.coefficients)
            for index, (axis, along) in enumerate(zip(self.axes, positions, strict=True)):
                cell = axis.knots.piece_at(along)
                near = [np.take(sizes, cell + k, index) for k in range(axis.degree + 1)]
                sizes = np.max(near, axis=0)
            # A blend's own five roundings, and those of its weights as with integers.
            steps = sum(5 + 2 * _STEPS_OFF[axis.is_even] for axis in self.axes)
            return np.asarray(steps * FLOAT_ROUNDING * sizes)
        moved = sum(
            _STEPS_OFF[axis.is_even] / axis.one * self._largest_step(index)
            for index, axis in enumerate(self.axes)
        )
        return np.asarray(self._lost + moved * self.quanta)

    def curvature(self, index: int) -> Floats:
        """For each cell along an axis, a bound on the second derivative of each sum by its t."""
        axis, n_sums = self.axes[index], len(self.quanta)
        if axis.degree == 1:
            return np.zeros((len(axis.knots), n_sums))
        along = np.moveaxis(self.coefficients, index, 0).reshape(axis.n_coefficients, -1, n_sums)
        first, last = (axis.outer_weights.astype(np.float64) / axis.one).T[..., None, None]
        bends = first * (along[:-2] - along[1:-1]) + last * (along[2:] - along[1:-1])
        return np.asarray(2 * np.abs(bends).max(axis=1) * self.quanta)

    def _largest_step(self, axis: int) -> Floats:
        steps = np.abs(np.diff(self.coefficients, axis=axis))
        return np.asarray(steps.reshape(-1, steps.shape[-1]).max(axis=0))

    def is_monotone(self, directions: Sequence[int]) -> bool:
        """A proof on the stored integers; the module's docstring has the argument."""
        return self.bits != FLOAT and all(
            (direction * np.diff(self.coefficients, axis=axis) >= 0).all()
            for axis, direction in enumerate(directions)
        )


def blend_all(axes: Sequence[Axis], coefficients: Floats, positions: Sequence[Floats]) -> Floats:
    for index, (axis, along) in enumerate(zip(axes, positions, strict=True)):
        coefficients = axis.blend(coefficients, along, index)
    return coefficients


def quanta_for(spans: Floats, stored_bits: int) -> Floats:
    """The finest steps in which `stored_bits` cover each span, and that the C can apply."""
    if stored_bits == BYTE:
        return np.asarray(np.ceil(spans / (2**BYTE - 2)))
    return 2 * power_of_two_below(np.maximum(spans / (2 ** min(stored_bits, 31) - 2), 2.0**-7))


def _spare_bits(n_axes: int, bits: int, stored_bits: int) -> int:
    """A blend must fit 16 bits, or the 31 of an int32_t that is not negative."""
    return max(min(bits, 31) - stored_bits, 0) * (n_axes > 1)


def _rounded_down(n_axes: int, quanta: Floats, bits: int, stored_bits: int) -> Floats:
    """Half of the most that the shifts after the blends take from a sum."""
    between = (n_axes - 1) / 2 ** _spare_bits(n_axes, bits, stored_bits)
    return np.asarray(0.5 + 0.5 * quanta * (between + (stored_bits == BYTE) / 2**BYTE))
