"""A polynomial on each piece: its stored numbers, the C's arithmetic, and the error of that."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rbfgen.arrays import Array, Bools, Floats, Ints
from rbfgen.lower.piecewise.knots import (
    FLOAT,
    FLOAT_ROUNDING,
    FRACTION_BITS,
    Knots,
    exponent_of,
    power_of_two_below,
    storable,
    whole_positions,
)


@dataclass(frozen=True)
class Pieces:
    """value = c0 + (c1 t + c2 t^2 + c3 t^3) * quantum, with t = (position - start) / reach.

    In integers, each power of t is rounded down to FRACTION_BITS, the products are added exactly,
    and one right shift applies the quantum. In floats the quantum is 1, and Horner's rule runs on
    position - start.
    """

    bits: int
    knots: Knots
    coefficients: Floats  # (pieces, values, degree + 1), the constant first; whole unless FLOAT
    quanta: Floats  # (pieces, values); powers of two

    @classmethod
    def through(cls, edges: Floats, polynomials: Floats, bits: int) -> "Pieces":
        """The nearest to given polynomials, each in a t that goes from 0 to 1 between two edges.

        `polynomials` is laid out like `coefficients`, in the units of the value. The first edge
        is 0, and the last is above every position. Each edge moves to the nearest position that can
        be stored, and a piece that is left with no width is dropped.
        """
        stored = storable(edges, bits)
        kept = np.diff(stored) > 0
        knots, widths = Knots.between(np.unique(stored)), np.diff(edges)[kept]
        moved = ((knots.starts - edges[:-1][kept]) / widths)[:, None]
        exact = polynomials[kept].copy()
        for lowest in range(exact.shape[2] - 1):  # Taylor's shift, by repeated Horner steps
            for power in reversed(range(lowest, exact.shape[2] - 1)):
                exact[..., power] += moved * exact[..., power + 1]
        exact *= powers(knots.reach / widths, exact.shape[2] - 1)[:, None]
        if bits == FLOAT:
            return cls(bits, knots, storable(exact, FLOAT), np.ones(exact.shape[:2]))
        # Rounding three coefficients adds up to 1.5 quanta to their sum, which must still fit.
        least = np.abs(exact[..., 1:]).sum(axis=2) / (2 ** (bits - 1) - 3)
        quanta = usable_quanta(2 * power_of_two_below(np.maximum(least, 2.0**-64)), bits)
        exact[..., 1:] /= quanta[..., None]
        exact[..., 0] += 0.5
        return cls(bits, knots, np.rint(exact), quanta)

    @classmethod
    def joined(cls, parts: Sequence["Pieces"]) -> "Pieces":
        knots = Knots(
            np.concatenate([part.knots.starts for part in parts]),
            np.concatenate([part.knots.widths for part in parts]),
        )
        coefficients = np.concatenate([part.coefficients for part in parts])
        return cls(parts[0].bits, knots, coefficients, np.concatenate([p.quanta for p in parts]))

    def only(self, index: int) -> "Pieces":
        one = slice(index, index + 1)
        knots = Knots(self.knots.starts[one], self.knots.widths[one])
        return Pieces(self.bits, knots, self.coefficients[one], self.quanta[one])

    @property
    def degree(self) -> int:
        return int(self.coefficients.shape[2]) - 1

    @property
    def right_shifts(self) -> Ints:
        return FRACTION_BITS[self.bits] - exponent_of(self.quanta)

    @cached_property
    def float_coefficients(self) -> Array:
        """Of the powers of position - start."""
        with np.errstate(over="ignore"):
            scaled = self.coefficients / powers(self.knots.reach, self.degree)[:, None]
            return scaled.astype(np.float32)

    def run(self, positions: Array) -> Array:
        """As the C, for whole positions or float32 ones: shape (positions, values)."""
        if self.bits == FLOAT:
            piece, beyond = self.knots.locate_float(positions)
            return horner(self.float_coefficients[piece], beyond[:, None])
        piece, t = self.knots.locate_whole(positions, FRACTION_BITS[self.bits])
        coefficients = self.coefficients[piece].astype(np.int64)
        total, power = coefficients[..., 1] * t[:, None], t
        for exponent in range(2, self.degree + 1):
            power = power * t >> FRACTION_BITS[self.bits]
            total += coefficients[..., exponent] * power[:, None]
        return np.asarray(coefficients[..., 0] + (total >> self.right_shifts[piece]))

    def ideal(self, piece: Ints, positions: Floats) -> Floats:
        """The exact polynomials that `run` stays within `noise` of."""
        t = (positions - self.knots.starts[piece]) / self.knots.reach[piece]
        return horner(self._ideal_coefficients[piece], (t - self._t_lost)[..., None])

    @property
    def _t_lost(self) -> float:
        """What rounding t down takes from it, on average."""
        return 0.0 if self.bits == FLOAT else 0.5 / 2 ** FRACTION_BITS[self.bits]

    @cached_property
    def _ideal_coefficients(self) -> Floats:
        exact = self.coefficients * self.quanta[..., None]
        # The last shift rounds down, by half a unit on average.
        exact[..., 0] = self.coefficients[..., 0] - 0.5 * (self.bits != FLOAT)
        return exact

    @cached_property
    def noise(self) -> Floats:
        """The most that rounding moves each piece's values from the ideal."""
        sizes, exponents = np.abs(self._ideal_coefficients), np.arange(self.degree + 1)
        if self.bits == FLOAT:
            # Term k meets k subtractions' errors, k products and k + 1 additions.
            return np.asarray(1.01 * FLOAT_ROUNDING * (sizes * (3 * exponents + 1)).sum(axis=2))
        # t is within half a step, and its kth power is rounded down k - 1 times.
        steps = (sizes * (1.5 * exponents - 1))[..., 1:].sum(axis=2)
        return np.asarray(0.5 + steps / 2 ** FRACTION_BITS[self.bits])

    @property
    def curvature(self) -> Floats:
        """A bound on the second derivative of each piece's ideal, by the position."""
        exponents = np.arange(self.degree + 1)
        by_t = (np.abs(self._ideal_coefficients) * exponents * (exponents - 1)).sum(axis=2)
        return np.asarray(by_t / np.square(self.knots.reach)[:, None])

    @property
    def is_storable(self) -> Bools:
        """For each piece: its numbers fit their types, and no sum of its products overflows."""
        if self.bits == FLOAT:
            stored = self.float_coefficients
            is_exact = stored * powers(self.knots.reach, self.degree)[:, None] == self.coefficients
            return np.asarray(is_exact.all(axis=(1, 2)))
        sizes = np.abs(self.coefficients[..., 1:])
        largest = powers(self.knots.widths / self.knots.reach, self.degree)[:, None, 1:]
        fits = np.maximum(sizes.max(axis=2), (sizes * largest).sum(axis=2)) < 2 ** (self.bits - 1)
        return np.asarray(fits.all(axis=1))

    def is_monotone(self, directions: Sequence[int]) -> bool:
        """A proof on the stored integers that no value ever steps against the one direction."""
        (direction,) = directions
        if self.bits == FLOAT:
            return False  # a compiler may round or fuse floats as it likes
        within = direction * self.coefficients[..., 1] >= least_slope(self.coefficients, direction)
        joins = whole_positions(self.knots.starts[1:])
        across = direction * (self.run(joins) - self.run(joins - 1)) >= 0
        return bool(within.all() and across.all())

    @property
    def last_values(self) -> Ints:
        """In integers: the values at the last position of the last piece."""
        return np.asarray(self.run(whole_positions(self.knots.edges[-1:]) - 1)[0])


def least_slope(coefficients: Floats, direction: int) -> Floats:
    """The least direction * c1 with which a piece is monotone in integers.

    When t steps up by one, its rounded kth power steps up by 0 to k. So c1 outweighs the most
    that the other terms can take away, and the shift that follows keeps the order.
    """
    against = np.maximum(-direction * coefficients[..., 2:], 0)
    return np.asarray((against * np.arange(2, coefficients.shape[-1])).sum(axis=-1))


def usable_quanta(quanta: Floats, bits: int) -> Floats:
    """Held to what a right shift of a total of twice `bits` can apply."""
    fraction = FRACTION_BITS[bits]
    return np.clip(quanta, math.ldexp(1, fraction - 2 * bits + 1), 2.0**fraction)


def powers(x: Floats, degree: int) -> Floats:
    """1, x, x^2 and so on, along a new last axis."""
    return np.cumprod(np.stack([np.ones_like(x), *[x] * degree], axis=-1), axis=-1)


def horner(coefficients: Array, x: Array) -> Array:
    total = coefficients[..., -1]
    for power in reversed(range(coefficients.shape[-1] - 1)):
        total = total * x + coefficients[..., power]
    return np.asarray(total)
