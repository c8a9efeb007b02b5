"""Of all the tables that meet a goal, find the one with the least cycles times flash."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rbfgen.lower.piecewise.fitting import ErrorBand, fit_pieces
from rbfgen.lower.piecewise.knots import FLOAT, POSITION_BITS
from rbfgen.lower.piecewise.pieces import Pieces
from rbfgen.lower.table_form.cost import pieces_work, spline_work, work_of
from rbfgen.lower.table_form.goal import Lattice, TableGoal
from rbfgen.lower.table_form.positions import Position
from rbfgen.lower.table_form.spacing import Need, halved, lattice_size, root, subdivided, survey
from rbfgen.lower.table_form.spline import Axis, Spline
from rbfgen.lower.table_form.spline_fit import Fit, cell_misses, fit_spline

_MAX_PIECES = 512  # and the most cells along one input
# A band is sampled until straight lines between its points miss by this share of the slack.
_BAND_ERROR = 0.01
# Points across a cell: to try a number of cells, and to confirm the choice. Between n points, the
# error of a quadratic spline peaks up to about 1 / n^2 higher, so the fit aims that much lower.
_TRIAL_STEPS, _FINAL_STEPS = 4, 6
_TRIAL_POINTS, _FINAL_POINTS = 4_000, 20_000  # a small table gets more points to a cell
_MAX_TRIALS, _MAX_ADAPTATIONS = 7, 6
_SETTLED = 1.2  # no cell should be split into more than this many
_CLOSE_ENOUGH = 1.08  # between the cells along an input that failed and that passed
_NEAR_TIE = 1.15  # the estimates of cost are no better than this, so within it speed decides
_FREE_DOUBT = 1.25  # a free axis takes about this many times the cells that its need suggests
_FIT_GAIN = 1.4  # about how much `fit_spline` lowers the worst error of least squares


@dataclass(frozen=True)
class Found:
    table: Pieces | Spline
    lattice: Lattice  # on which it was confirmed

    @property
    def cost(self) -> float:
        return work_of(self.table).product

    @property
    def cycles(self) -> float:
        return work_of(self.table).cycles


def cheapest_table(goal: TableGoal) -> Found | None:
    inputs, needs = survey(goal)
    best = _cheapest_pieces(goal, inputs[0], needs[2][0]) if len(inputs) == 1 else None
    layouts = [
        _Layout(goal, degree, even, inputs, needs[degree])
        for degree in needs
        for even in itertools.product((True, False), repeat=len(inputs))
        if len(inputs) > 1 or all(even)  # with free knots on one input, pieces do better
    ]
    # The estimates are good to about a fifth, so two layouts are enough to try.
    for layout in sorted(layouts, key=lambda each: each.estimate)[:2]:
        limit = best.cost if best else math.inf
        if layout.estimate < limit:
            adapted = layout.adapted()
            if adapted.estimate < limit:
                best = adapted.cheapest(limit) or best
    return best


def _cheapest_pieces(goal: TableGoal, position: Position, need: Need) -> Found | None:
    lattice = _dense_lattice(goal, position, need)
    band, n_sums, best = _band(goal, lattice), goal.network.n_sums, None
    for degree in (3, 2, 1):
        limit = _NEAR_TIE * best.cost if best else math.inf
        affordable = (
            count
            for count in range(_MAX_PIECES, 0, -1)
            if pieces_work(goal.bits, degree, count, n_sums).product < limit
        )
        most = next(affordable, 0)
        if most and (pieces := fit_pieces(band, degree, goal.bits, goal.directions[0], most)):
            found = Found(pieces, lattice)
            if not best or found.cost < best.cost or found.cycles < best.cycles:
                best = found
        elif best:
            break  # a still lower degree needs yet more pieces
    return best


def _dense_lattice(goal: TableGoal, position: Position, need: Need) -> Lattice:
    corners = goal.corners(0, position)
    points = np.union1d(
        subdivided(need.edges, 4), corners[(corners > 0) & (corners < need.edges[-1])]
    )
    while True:
        lattice = goal.sample([position], [subdivided(points, 2)])
        ends, middles = lattice.targets[::2], lattice.targets[1::2]
        bends = (np.abs(middles - (ends[:-1] + ends[1:]) / 2) / lattice.slack[1::2]).max(axis=1)
        # With the middles among the points, a smooth curve's lines miss by a quarter of this.
        coarse = (bends > 2 * _BAND_ERROR) & (np.diff(points) > 2.0 ** (2 - POSITION_BITS))
        if not coarse.any() or lattice_size([points], 4) == math.inf:
            return lattice
        points = halved(points, coarse)


def _band(goal: TableGoal, lattice: Lattice) -> ErrorBand:
    """Coefficients are as fine as 16 or 32 bits allow, and no coarser than a third of the error."""
    values = lattice.targets / goal.units.gain + goal.units.zero
    allowed = goal.allowance.at(values) * goal.units.gain
    sizes = np.where(
        goal.allowance.share,
        allowed / (goal.allowance.share + 1e-300),
        np.ptp(lattice.targets, axis=0),
    )
    quanta = np.minimum(allowed / 3, np.maximum(sizes, allowed) * 16 / 2.0 ** (goal.bits or 32))
    return ErrorBand(
        lattice.positions[0], lattice.targets, lattice.slack * (1 - _BAND_ERROR), quanta
    )


@dataclass(frozen=True)
class _Layout:
    """A spline's degree, and which inputs have even cells. It remains to count the cells."""

    goal: TableGoal
    degree: int
    even: Sequence[bool]
    inputs: Sequence[Position]
    needs: Sequence[Need]

    @property
    def first_density(self) -> float:
        """The inputs' errors add up, though seldom at their worst, and the fit wins some back."""
        return float(root(0.5 + 0.25 * len(self.inputs), self.degree + 1))

    def counts(self, density: float) -> list[int]:
        pairs = zip(self.needs, self.even, strict=True)
        return [max(1, round(density * need.total(is_even))) for need, is_even in pairs]

    @property
    def estimate(self) -> float:
        counts, bits = self.counts(self.first_density), self.goal.bits
        if max(counts) > _MAX_PIECES:
            return math.inf
        stored = 32 if bits == FLOAT else 16
        work = spline_work(bits, self.degree, counts, self.even, self.goal.network.n_sums, stored)
        return work.product * math.prod(1.0 if each else _FREE_DOUBT for each in self.even)

    def adapted(self) -> "_Layout":
        """With the needs that its own cells show, which differ from the survey's at a kink."""
        layout = self
        for _ in range(_MAX_ADAPTATIONS):
            if not (sampled := layout._sample(layout.counts(1.0), _TRIAL_STEPS, _TRIAL_POINTS)):
                break
            axes, lattice = sampled
            needs = []
            for index, axis in enumerate(axes):
                cells = root(cell_misses(axis, index, lattice), self.degree + 1)
                # A cell may miss little by luck, so it grows slowly.
                needs.append(Need(axis.knots.edges, np.clip(cells, 0.7, 3)))
            layout = replace(layout, needs=needs)
            if max(need.cells.max() for need in needs) < _SETTLED:
                break
        return layout

    def cheapest(self, limit: float) -> Found | None:
        """The fewest cells that pass a trial, and more until they pass on a finer lattice too."""
        density, failed, passed = self.first_density, 0.0, math.inf
        tried: dict[tuple[int, ...], Fit | None] = {}
        for _ in range(_MAX_TRIALS):
            counts = tuple(self.counts(density))
            if counts not in tried:
                tried[counts] = self._fit(counts, _TRIAL_STEPS, _TRIAL_POINTS)[0]
            if (fit := tried[counts]) is None:
                break
            guess = float(root(fit.first_miss / _FIT_GAIN, self.degree + 1))
            if fit.miss <= 1:
                passed, density = density, density * float(np.clip(guess, 0.7, 0.93))
            elif work_of(fit.spline).product >= limit:
                return None
            else:
                failed, density = density, density * float(np.clip(guess, 1.07, 2))
            if passed < failed * _CLOSE_ENOUGH:
                break
            if not failed < density < passed:
                density = math.sqrt(failed * passed)
        for counts in self._ever_more(passed):
            fit, lattice = self._fit(counts, _FINAL_STEPS, _FINAL_POINTS)
            if not (fit and lattice) or work_of(fit.spline).product >= limit:
                break
            if fit.miss <= 1:
                return Found(fit.spline, lattice)
        return None

    def _ever_more(self, density: float) -> Iterator[tuple[int, ...]]:
        if math.isfinite(density):
            factors = (1.0, 1.04, 1.1, 1.2, 1.4, 1.8)
            yield from dict.fromkeys(tuple(self.counts(density * each)) for each in factors)

    def _fit(
        self, counts: Sequence[int], steps: int, least_points: int
    ) -> tuple[Fit, Lattice] | tuple[None, None]:
        if not (sampled := self._sample(counts, steps, least_points)):
            return None, None
        axes, lattice = sampled
        return fit_spline(axes, lattice, self.goal.directions, 1.0), lattice

    def _sample(
        self, counts: Sequence[int], steps: int, least_points: int
    ) -> tuple[list[Axis], Lattice] | None:
        """Axes with these numbers of cells, and a lattice across them; None if it is too large."""
        goal, axes, inputs = self.goal, [], []
        if max(counts) > _MAX_PIECES:
            return None
        for index, count in enumerate(counts):
            if self.even[index]:
                axes.append(Axis.even(goal.bits, self.degree, count))
                inputs.append(goal.position(index, float(axes[-1].knots.edges[-1])))
            else:
                inputs.append(self.inputs[index])
                need, end = self.needs[index], inputs[-1].highest
                axes.append(need.free_axis(goal.bits, self.degree, count, end))
        edges = [axis.knots.edges for axis in axes]
        while lattice_size(edges, steps) == math.inf and steps > _TRIAL_STEPS:
            steps -= 1
        if lattice_size(edges, steps) == math.inf:
            return None
        steps = max(steps, int(root(least_points / math.prod(counts), len(counts))))
        positions = []
        for index, each in enumerate(edges):
            corners = goal.corners(index, inputs[index])
            inside = corners[(corners > 0) & (corners < each[-1])]
            positions.append(np.union1d(subdivided(each, steps), inside))
        lattice = goal.sample(inputs, positions)
        return axes, replace(lattice, slack=lattice.slack * (0.995 - 1.5 / steps**2))
