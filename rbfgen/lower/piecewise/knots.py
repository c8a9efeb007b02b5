"""Positions, the knots that divide them into pieces, and the place within a piece.

A position is an input scaled to lie from 0 up to, but not including, 1. Integer code holds it
times 2 ** POSITION_BITS. `bits` names the arithmetic throughout: 16 for q15, 32 for q31, or FLOAT.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rbfgen.arrays import Array, Floats, Ints

FLOAT = 0
FLOAT_ROUNDING = 2.0**-24  # the most that one float32 operation errs by, as a share of its result
POSITION_BITS = 31
SHORT_KNOT_BITS = 16  # knots that are multiples of 2 ** -16 are stored in half the space
# The bits of t, the place within a piece. A stored number times t then fits twice `bits`.
FRACTION_BITS = {16: 16, 32: 31}


@dataclass(frozen=True)
class Knots:
    """Piece i covers the positions from starts[i] up to starts[i] + widths[i]."""

    starts: Floats
    widths: Floats

    @classmethod
    def between(cls, edges: Floats) -> "Knots":
        return cls(edges[:-1], np.diff(edges))

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def edges(self) -> Floats:
        return np.append(self.starts, self.starts[-1] + self.widths[-1])

    @cached_property
    def reach(self) -> Floats:
        """Each width, rounded up to a power of two, so that a shift can divide by it."""
        return np.maximum(2 * power_of_two_below(np.nextafter(self.widths, 0)), 2.0**-30)

    @property
    def shifts(self) -> Ints:
        """The left shift that takes a whole position of `reach` to 2 ** 32."""
        return 32 - POSITION_BITS - exponent_of(self.reach)

    @property
    def stored_bits(self) -> int:
        is_short = not (np.ldexp(self.starts, SHORT_KNOT_BITS) % 1).any()
        return SHORT_KNOT_BITS if is_short else POSITION_BITS

    def piece_at(self, positions: Array) -> Ints:
        return np.maximum(np.searchsorted(self.starts, positions, side="right") - 1, 0)

    def locate_whole(self, positions: Ints, fraction_bits: int) -> tuple[Ints, Ints]:
        """As the integer C: the piece, and t, which is the share of its reach that lies behind."""
        piece = self.piece_at(positions / 2**POSITION_BITS)
        beyond = positions - whole_positions(self.starts)[piece]
        return piece, beyond << self.shifts[piece] >> 32 - fraction_bits

    def locate_float(self, positions: Array) -> tuple[Ints, Array]:
        """As the float C: the piece, and how far beyond its start each position is."""
        piece = self.piece_at(positions)
        return piece, positions - self.starts[piece].astype(np.float32)


def whole_positions(positions: Floats) -> Ints:
    return np.ldexp(positions, POSITION_BITS).astype(np.int64)


def storable(positions: Floats, bits: int, is_short: bool = False) -> Floats:
    """The nearest positions that can be knots."""
    if bits == FLOAT:
        return positions.astype(np.float32).astype(np.float64)
    kept = SHORT_KNOT_BITS if is_short else POSITION_BITS
    return np.ldexp(np.rint(np.ldexp(positions, kept)), -kept)


def exponent_of(values: Floats) -> Ints:
    """The base 2 logarithm, rounded down."""
    return np.frexp(values)[1].astype(np.int64) - 1


def power_of_two_below(values: Floats) -> Floats:
    return np.asarray(np.ldexp(1.0, exponent_of(values)))


def interpolate(x: Floats, known_x: Floats, known: Floats) -> Floats:
    """np.interp for the rows of `known`, with no multiply-add that a CPU could fuse."""
    left = np.clip(np.searchsorted(known_x, x, side="right") - 1, 0, len(known_x) - 2)
    share = (x - known_x[left]) / (known_x[left + 1] - known_x[left])
    return np.asarray(known[left] + share[..., None] * (known[left + 1] - known[left]))
