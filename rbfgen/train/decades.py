"""Logarithmic curves for the columns that span decades, where validation gains by them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from rbfgen.arrays import Floats
from rbfgen.model import Column
from rbfgen.model.curve import Curve, Curves, checked_curves
from rbfgen.model.hold_out import HoldOut
from rbfgen.model.limits import MAX_CURVE_PIECES

_MIN_RATIO = 30  # of the largest value to the smallest
_MIN_RATIO_FOR_RELATIVE = 3
_MAX_MEDIAN_SHARE = 0.2  # of the span: most values crowd at the small end
_MIN_DISTINCT, _PILOT_ROWS, _MAX_SINGLE_TRIALS = 8, 400, 4
_MIN_GAIN = 0.9  # of the pilot's error
# A cubic piece follows a logarithm to 4e-3 over an octave, and 16 times better over half of one.
# These are the pieces in an octave, each for a pilot's error of at least so many deviations.
_PIECES_PER_OCTAVE = ((0.1, 0.6), (0.02, 1.0), (0.003, 2.0), (0.0, 3.0))
_OCTAVES_BEYOND = 2  # that a curve goes on past the data


@dataclass(frozen=True)
class _Logarithm:
    """Rises with x, for the values of one sign. `origin` makes room for a zero among them."""

    sign: float
    origin: float

    def __call__(self, x: Floats) -> Floats:
        return np.asarray(self.sign * np.log(self.sign * (x - self.origin)))

    def points(self, low: float, high: float, per_octave: float) -> tuple[Floats, Floats, Floats]:
        """x in even steps of its logarithm, the logarithm, and the slope of x by it."""
        start, end = self(np.array([low, high]))
        count = int(np.clip(np.ceil((end - start) / np.log(2) * per_octave), 2, MAX_CURVE_PIECES))
        logarithms = np.linspace(start, end, count + 1)
        sizes = np.exp(self.sign * logarithms)
        return self.origin + self.sign * sizes, logarithms, sizes

    def input_curve(self, column: Column, per_octave: float) -> Curve:
        data = np.array([column.low, column.high])
        beyond = self.origin + (data - self.origin) * 2.0 ** (
            _OCTAVES_BEYOND * self.sign * np.array([-1, 1])
        )
        low, high = max(beyond[0], column.accepted[0]), min(beyond[1], column.accepted[1])
        x, logarithms, sizes = self.points(low, high, per_octave)
        return _cubic(x, logarithms, 1 / sizes)

    def output_curve(self, column: Column, per_octave: float) -> Curve:
        octaves = (_OCTAVES_BEYOND + 1 / per_octave) * self.sign * np.array([-1, 1])
        low, high = np.array([column.low, column.high]) * 2.0**octaves
        # A cubic follows an exponential about seven times better than it does a logarithm.
        y, logarithms, sizes = self.points(low, high, per_octave * 0.75)
        return _cubic(logarithms, y, sizes)


def _cubic(knots: Floats, values: Floats, slopes: Floats) -> Curve:
    chords = 3 * np.diff(values) / np.diff(knots)  # any steeper, and a piece could turn back
    return Curve(
        knots, values, np.minimum.reduce([slopes, np.r_[chords, np.inf], np.r_[np.inf, chords]])
    )


def choose_curves(
    inputs: Sequence[Column],
    outputs: Sequence[Column],
    X: Floats,
    y: Floats,
    hold_out: HoldOut,
    relative: Sequence[bool],
) -> tuple[Curves, Curves]:
    """For the inputs and for the outputs. An output whose error is `relative` needs no pilot."""
    of_inputs = {n: found for n, x in enumerate(X.T) if (found := _candidate(x, may_shift=True))}
    of_outputs = {}
    for index, column in enumerate(outputs):
        if relative[index] and not column.clips and _ratio(y[:, index]) > _MIN_RATIO_FOR_RELATIVE:
            of_outputs[index] = _Logarithm(np.sign(column.low), 0.0)
        elif not column.clips and (found := _candidate(y[:, index], may_shift=False)):
            of_outputs[index] = found
    if not (of_inputs or of_outputs):
        return (), ()
    rows = np.random.default_rng(0).permutation(len(X))[:_PILOT_ROWS]
    pilot = _Pilot(X[rows], y[rows], hold_out.take(rows))

    def worth(ins: dict[int, _Logarithm], outs: dict[int, _Logarithm]) -> float:
        return float(pilot.errors(ins, outs)[0] / _MIN_GAIN ** (bool(ins) + bool(outs)))

    required = {index: found for index, found in of_outputs.items() if relative[index]}
    choices = [(ins, outs) for ins in ({}, of_inputs) for outs in (required, of_outputs)]
    ins, outs = min(choices, key=lambda choice: worth(*choice))
    if 1 < len(of_inputs) <= _MAX_SINGLE_TRIALS:
        for index, found in of_inputs.items():
            other = {n: ins.get(n, found) for n in ins.keys() ^ {index}}
            ins = min(ins, other, key=lambda each: worth(each, outs) / _MIN_GAIN ** len(each))
    error = pilot.errors(ins, outs)[1]
    per_octave = next(count for least, count in _PIECES_PER_OCTAVE if error >= least)
    before = [ins[n].input_curve(c, per_octave) if n in ins else None for n, c in enumerate(inputs)]
    after = [
        outs[n].output_curve(c, per_octave) if n in outs else None for n, c in enumerate(outputs)
    ]
    return checked_curves(before, len(inputs)), checked_curves(after, len(outputs))


def _ratio(values: Floats) -> float:
    """Of the largest size to the smallest; 0 unless all values have one sign."""
    sizes = np.abs(values)
    return float(sizes.max() / sizes.min()) if values.min() > 0 or values.max() < 0 else 0.0


def _candidate(values: Floats, may_shift: bool) -> _Logarithm | None:
    sign = 1.0 if values.min() >= 0 else -1.0
    sizes, origin = sign * values, 0.0
    if sizes.min() < 0 or len(np.unique(sizes)) < _MIN_DISTINCT:
        return None
    if sizes.min() == 0 and may_shift:  # counts, or a reading that rounds to zero
        origin = float(np.quantile(sizes[sizes > 0], 0.05))
    is_crowded = np.median(sizes) - sizes.min() < _MAX_MEDIAN_SHARE * np.ptp(sizes)
    # Past 1e12, fixed point could not hold the column anyway.
    spans_decades = _MIN_RATIO < _ratio(sizes + origin) < 1e12
    return _Logarithm(sign, -sign * origin) if is_crowded and spans_decades else None


@dataclass(frozen=True)
class _Pilot:
    """Kernel ridge regression on a few rows: enough to rank the ways of viewing the columns."""

    X: Floats
    y: Floats
    hold_out: HoldOut

    def errors(
        self, ins: dict[int, _Logarithm], outs: dict[int, _Logarithm]
    ) -> tuple[float, float]:
        """The held-out error in a form that compares across curves, and then in deviations."""
        X, y = self.X.copy(), self.y.copy()
        for columns, logarithms in ((X, ins), (y, outs)):
            for index, logarithm in logarithms.items():
                columns[:, index] = logarithm(columns[:, index])
        spreads = np.where(y.std(axis=0), y.std(axis=0), 1)
        X = (X - X.mean(axis=0)) / np.where(X.std(axis=0), X.std(axis=0), 1)
        errors = self._held_out_errors(X, (y - y.mean(axis=0)) / spreads) + 1e-6
        # As in Box and Cox's test: an error in a logarithm counts at the geometric mean.
        sizes = [np.log(np.abs(self.y[:, n])).mean() if n in outs else 0 for n in range(y.shape[1])]
        return float(np.exp(np.mean(np.log(errors * spreads) + sizes))), float(errors.min())

    def _held_out_errors(self, X: Floats, y: Floats) -> Floats:
        distances, found = cdist(X, X, "sqeuclidean") / X.shape[1], []
        ridges = np.logspace(-9, 1, 6)
        for gamma in (0.1, 1.0):
            kernel, squares = (
                np.exp(-gamma * distances) + X @ X.T / X.shape[1],
                np.zeros((6, y.shape[1])),
            )
            for trained, held in zip(self.hold_out.trained.T, self.hold_out.held.T, strict=True):
                values, vectors = np.linalg.eigh(kernel[trained][:, trained])
                weights = vectors.T @ y[trained] / (np.abs(values) + ridges[:, None])[:, :, None]
                squares += np.square(kernel[held][:, trained] @ vectors @ weights - y[held]).sum(
                    axis=1
                )
            found.append(squares.min(axis=0))
        return np.asarray(np.sqrt(np.min(found, axis=0) / max(1, self.hold_out.held.sum())))
