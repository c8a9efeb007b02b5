"""The fewest pieces that stay within a band: from left to right, each as wide as it can be."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rbfgen.arrays import Bools, Floats, Ints
from rbfgen.lower.piecewise.knots import (
    FLOAT,
    SHORT_KNOT_BITS,
    Knots,
    interpolate,
    power_of_two_below,
    storable,
)
from rbfgen.lower.piecewise.pieces import Pieces, least_slope, powers, usable_quanta
from rbfgen.portable import exp2

# Where a piece is fitted. They crowd at its ends as Chebyshev's nodes do, which brings least
# squares within a few percent of the least possible worst error.
_EVEN = np.arange(25) / 24
_NODES = _EVEN * _EVEN * (3 - 2 * _EVEN)
_TRIED = np.arange(32) / 31  # widths are tried this many at a time
_MIN_SHORT_STEPS = 4  # a piece narrower than this many steps of a short knot needs long knots


@dataclass(frozen=True)
class ErrorBand:
    """At each position, every value may miss its target by its slack. Straight lines join them."""

    positions: Floats  # rising, from 0 to the greatest that can occur
    targets: Floats  # (positions, values)
    slack: Floats
    quanta: Floats  # the rounding of a coefficient that would do little harm there

    @cached_property
    def _columns(self) -> Floats:
        return np.hstack([self.targets, self.slack, self.quanta])

    def at(self, positions: Floats) -> list[Floats]:
        """The targets, slack and quanta."""
        held = np.minimum(positions, self.positions[-1])
        return np.split(interpolate(held, self.positions, self._columns), 3, axis=-1)


def fit_pieces(
    band: ErrorBand, degree: int, bits: int, direction: int, max_pieces: int
) -> Pieces | None:
    """None if `max_pieces` are too few. A `direction` of 1 or -1 makes the values monotone."""
    for is_short in (False,) if bits == FLOAT else (True, False):
        fitter = _Fitter(band, degree, bits, direction, is_short)
        parts: list[Pieces] = []
        while part := fitter.widest_after(parts[-1] if parts else None):
            parts.append(part)
            if part.knots.edges[-1] > band.positions[-1]:
                return Pieces.joined(parts)
            if len(parts) >= max_pieces:
                return None
    return None


class _Fitter:
    def __init__(
        self, band: ErrorBand, degree: int, bits: int, direction: int, is_short: bool
    ) -> None:
        self.band, self.degree, self.bits, self.direction = band, degree, bits, direction
        self.is_short = is_short
        self.narrowest = _MIN_SHORT_STEPS * 2.0**-SHORT_KNOT_BITS if is_short else 2.0**-30
        self.end = float(storable(band.positions[-1:] + 2.0**-SHORT_KNOT_BITS, bits, is_short)[0])
        # Constants take 16 bits if their steps can be as fine as the slack. The other
        # coefficients are fitted after the constant is rounded, and make up for most of that.
        needed = (np.ptp(band.targets, axis=0) + 2 * band.slack.max(axis=0)) / (2**16 - 1)
        steps = np.maximum(2 * power_of_two_below(needed), 1)
        self.constant_steps = np.where(steps <= 1.5 * band.slack.min(axis=0), steps, 1)

    def widest_after(self, last: Pieces | None) -> Pieces | None:
        """Tries widths near the last one's, or else all widths; then closes in on the best."""
        start = 0.0 if last is None else float(last.knots.edges[-1])
        floor = last.last_values if last and self.direction else None
        found = last and self._widest(start, last.knots.widths * exp2(5 * _TRIED - 2), floor)
        found = found or self._widest(start, exp2(-30 * _TRIED), floor)
        for spread in (1.0, 0.12):
            if found and found.knots.edges[-1] < self.end:
                found = self._widest(start, found.knots.widths * (1 + spread * _TRIED), floor)
        return found

    def _widest(self, start: float, widths: Floats, floor: Ints | None) -> Pieces | None:
        ends = storable(start + widths[widths >= self.narrowest], self.bits, self.is_short)
        ends = np.unique(np.minimum(ends[ends > start], self.end))
        if not len(ends):
            return None
        tried, fits = self._fit(Knots(np.full(len(ends), start), ends - start), floor)
        pieces = (tried.only(index) for index in np.flatnonzero(fits)[::-1])
        return next(filter(self._stays_within, pieces), None)

    def _fit(self, knots: Knots, floor: Ints | None) -> tuple[Pieces, Bools]:
        """A piece on each of `knots`, which overlap, and whether it is in the band at its nodes."""
        widths = np.minimum(knots.widths, self.band.positions[-1] - knots.starts)
        beyond = np.maximum(widths, self.narrowest / 2)[:, None] * _NODES
        positions = knots.starts[:, None] + beyond
        targets, slack, quanta = self.band.at(positions)
        terms = powers(beyond / knots.reach[:, None], self.degree)
        if self.bits == FLOAT:
            coefficients = self._solve(terms, targets, slack, None, None)
            pieces = Pieces(FLOAT, knots, coefficients, np.ones(coefficients.shape[:2]))
        else:
            quanta = usable_quanta(power_of_two_below(quanta.min(axis=1)), self.bits)
            coefficients = self._solve(terms, targets + 0.5, slack, quanta, floor)
            pieces = Pieces(self.bits, knots, coefficients, quanta)
        values = pieces.ideal(np.arange(len(knots))[:, None], positions)
        room = slack - pieces.noise[:, None]
        fits = (np.abs(values - targets) <= room).all(axis=(1, 2)) & pieces.is_storable
        if self.direction:  # the next piece must be able to start from where this one ends
            last, target = self.direction * values[:, -1], self.direction * targets[:, -1]
            next_start = self._round_up(last + pieces.noise) + 1
            fits &= (next_start <= target + room[:, -1]).all(axis=1)
        return pieces, fits

    def _solve(
        self,
        terms: Floats,
        targets: Floats,
        slack: Floats,
        quanta: Floats | None,
        floor: Ints | None,
    ) -> Floats:
        """Weighted least squares, in which each coefficient is rounded before the next is solved.

        The coarsest go first: the constant, then from the highest power down.
        """
        order = [*range(1, self.degree + 1), 0]
        weights = (slack.min(axis=1, keepdims=True) / slack).transpose(0, 2, 1)
        columns = [terms[:, None, :, power] * weights for power in order]
        columns.append(targets.transpose(0, 2, 1) * weights)
        shares = {}  # Gram-Schmidt: how much of the ith orthogonal column the jth column holds
        for i in range(len(order)):
            norm = np.square(columns[i]).sum(axis=2)
            for j in range(i + 1, len(columns)):
                shares[i, j] = (columns[i] * columns[j]).sum(axis=2) / norm
                columns[j] = columns[j] - shares[i, j][..., None] * columns[i]

        stored = np.zeros((*weights.shape[:2], len(order)))
        solved: dict[int, Floats] = {}
        for i, power in reversed(list(enumerate(order))):
            value = shares[i, len(order)] - sum(shares[i, j] * solved[j] for j in solved)
            if quanta is None:
                stored[..., power] = solved[i] = storable(value, FLOAT)
            elif power == 0:
                stored[..., 0] = solved[i] = self._constant(
                    value, targets[:, 0], slack[:, 0], floor
                )
            else:
                whole = np.rint(value / quanta)
                if power == 1 and self.direction:
                    least = least_slope(stored, self.direction)
                    whole = self.direction * np.maximum(self.direction * whole, least)
                stored[..., power], solved[i] = whole, whole * quanta
        return stored

    def _constant(self, best: Floats, target: Floats, slack: Floats, floor: Ints | None) -> Floats:
        """The nearest that starts the piece inside the band, and not behind the last piece."""
        room = 0.9 * slack - 0.5  # the rest is for the piece's noise
        nearest = np.rint(best / self.constant_steps) * self.constant_steps
        constant = np.clip(nearest, self._round_up(target - room), -self._round_up(-target - room))
        if floor is not None:
            least = self._round_up(self.direction * floor.astype(np.float64))
            constant = self.direction * np.maximum(self.direction * constant, least)
        return np.asarray(constant)

    def _round_up(self, values: Floats) -> Floats:
        return np.asarray(np.ceil(values / self.constant_steps) * self.constant_steps)

    def _stays_within(self, piece: Pieces) -> bool:
        """At every position of the band, which may show what the nodes stepped over."""
        inside = slice(*np.searchsorted(self.band.positions, piece.knots.edges))
        values = piece.ideal(np.zeros(1, np.int64), self.band.positions[inside])
        errors = np.abs(values - self.band.targets[inside]) + piece.noise
        return bool((errors <= self.band.slack[inside]).all())
