"""Removing the parts of a sparse network that buy least for their price.

A part is a term, a weight, a curve, or a whole centre or input with all that hangs on it. The harm
of a removal is estimated twice. Optimal Brain Surgeon (Hassibi and Stork, 1993) lets every other
parameter make up for it, but its quadratic model is blind to rows where a centre is off or a class
is beyond doubt. So the part is also removed on trial, with only the weights fitted again.
"""

import heapq
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy.linalg.blas import dgemm
from scipy.linalg.lapack import dposv

from rbfgen.arrays import Array, Floats
from rbfgen.train.learned_curves import N_PIECES, is_straight
from rbfgen.train.objective import MIN_EXPONENT
from rbfgen.train.prices import Allowance, Parts, count_of
from rbfgen.train.scaled_network import ScaledNetwork
from rbfgen.train.sparse_objective import Evaluation

# The constants were chosen by validation error on public and generated tables.
# The quadratic model holds only nearby, so its moves are damped by this share of its curvature.
_DAMPING = 0.01
_TEMPERATURE = 2.0  # lets it see some of the rows that a classifier is sure of
_LASTING_HARM = 0.6  # the share of a trial's harm that refinement is not expected to win back
_SURE_ROW_WEIGHT = 0.1  # beside a typical row's, when the weights are fitted again
# A part that gains less log-likelihood than this goes whatever its price. True is for classes.
_MIN_HARM = {False: 2.0, True: 1.0}


class _Part(NamedTuple):
    kind: Literal["term", "weight", "curve", "center", "input"]
    parameters: Array  # their places in the objective's vector
    center: int = -1
    axis: int = -1
    column: int = -1  # of a weight


def prune_sparse(at: Evaluation, allowance: Allowance) -> ScaledNetwork:
    """The network within the allowance, if one centre can be, and in need of refinement."""
    model = _QuadraticModel(at)
    rest = _Remainder(at, at.net, at.points, at.design, at.sums)
    prices = np.array(allowance.prices(rest.net))
    parts = _parts(at)
    # Harms mostly rise as other parts go, so one is worked out again only when its turn comes.
    queue = [
        (model.harm(part) / (prices @ saved), index)
        for index, part in enumerate(parts)
        if (saved := rest.saving(part))
    ]
    heapq.heapify(queue)
    while queue:
        earlier, index = heapq.heappop(queue)
        if not (saved := rest.saving(part := parts[index])):
            continue
        price, harm = prices @ saved, model.harm(part)
        limit = 1.1 * price * max(earlier, queue[0][0] if queue else np.inf) + 1e-6
        if harm <= limit:
            without = rest.without(part)
            harm = max(harm, _LASTING_HARM * (without.misfit - rest.misfit))
        if harm > limit:
            heapq.heappush(queue, (harm / price, index))
            continue
        least = _MIN_HARM[at.objective.rows.classify] * min(2, len(part.parameters))
        if harm >= least and allowance.spent(rest.net) <= 1:
            break
        model.remove(part)
        rest = without
    return rest.tidied()


def _parts(at: Evaluation) -> list[_Part]:
    objective, net = at.objective, at.objective.net
    i, j, rows = objective.term_centers, objective.term_axes, objective.weight_rows
    terms = np.arange(2 * len(i)).reshape(2, -1).T
    weights = objective.of_weights.start + np.arange(len(rows))
    parts = [_Part("term", *each) for each in zip(terms, i.tolist(), j.tolist(), strict=True)]
    parts += [
        _Part("weight", weights[index : index + 1], rows[index], -1, objective.weight_sums[index])
        for index in np.flatnonzero(rows < len(net))
    ]
    for center in range(len(net)):
        own = np.concatenate([terms[i == center].ravel(), weights[rows == center]])
        parts.append(_Part("center", own, center))
    for index, axis in enumerate(objective.curved.tolist()):
        parts.append(_Part("curve", at.curve_parameters(index), axis=axis))
    for axis in np.flatnonzero(net.used_axes).tolist():
        linear = weights[(rows == len(net) + axis) & net.family.linear]
        parts.append(_Part("input", np.concatenate([terms[j == axis].ravel(), linear]), axis=axis))
    return parts


class _QuadraticModel:
    """The objective near its minimum, while one part after another is held at its removal."""

    def __init__(self, at: Evaluation) -> None:
        objective, curvature = at.objective, at.curvature(_TEMPERATURE)
        squares = np.square(objective.step_scales(at.parameters))
        damping = _DAMPING * np.median(curvature.diagonal() * squares) + 0.1
        self.restraints = at.priors[2] + damping / squares + 1e-5 * curvature.diagonal()
        self.inverse = np.asfortranarray(np.linalg.inv(curvature + np.diag(self.restraints)))
        self.is_free = np.ones(len(at.parameters), bool)
        self.moved, self.removals = np.zeros((2, len(at.parameters)))
        # The moves that, to first order, take a term or a weight to 0, or straighten a curve.
        self.removals[objective.of_widths] = -0.5
        self.removals[objective.of_weights] = -at.parameters[objective.of_weights]
        for index, curve in enumerate(at.curved.curves):
            slopes = np.diff(curve.values) / np.diff(curve.knots)
            mean_slope = np.ptp(curve.values) / np.ptp(curve.knots)
            self.removals[at.curve_parameters(index)[N_PIECES:]] = mean_slope / slopes - 1
        self.first_weight = objective.of_weights.start

    def _moves(self, part: _Part) -> tuple[Array, Floats]:
        index = part.parameters[self.is_free[part.parameters]]
        moves = self.removals[index] - self.moved[index]
        if part.kind == "center":  # its terms are only held, so that they cannot make up for it
            moves *= index >= self.first_weight
        return index, moves

    def harm(self, part: _Part) -> float:
        index, moves = self._moves(part)
        if not len(index):
            return 0.0
        solved = dposv(self.inverse[index[:, None], index], moves)[1]
        return max(0.0, float(moves @ (solved - self.restraints[index] * moves)) / 2)

    def remove(self, part: _Part) -> None:
        index, moves = self._moves(part)
        if len(index):
            columns = self.inverse[:, index]
            shares = np.linalg.solve(columns[index], columns.T)
            self.moved += moves @ shares
            dgemm(-1.0, columns, shares, 1.0, self.inverse, overwrite_c=True)
            self.is_free[index] = False


@dataclass(frozen=True, eq=False)
class _Remainder:
    """What is left of a network, with weights that give as nearly as they can the whole's sums."""

    whole: Evaluation
    net: ScaledNetwork  # a centre that is gone keeps its place, with no terms or weights
    points: Array
    design: Array
    sums: Array

    @cached_property
    def misfit(self) -> float:
        return replace(self.whole, sums=self.sums).misfit

    def saving(self, part: _Part) -> Parts | None:
        """None if the part is gone, or cannot go alone."""
        net, kind = self.net, part.kind
        if kind == "curve":
            is_last = count_of(net.curved_axes) == 1
            return Parts(curves=1, curve_code=is_last) if net.curved_axes[part.axis] else None
        if kind == "input":
            terms = count_of(net.terms[:, part.axis])
            if not net.used_axes[part.axis] or terms == count_of(net.terms):
                return None
            linear = count_of(net.links[len(net) + part.axis]) if net.family.linear else 0
            return Parts(inputs=1, curves=net.curved_axes[part.axis], terms=terms, slopes=linear)
        terms, weights = map(count_of, (net.terms[part.center], net.links[part.center]))
        if kind == "term":
            return Parts(terms=1) if terms > 1 and net.terms[part.center, part.axis] else None
        if kind == "weight":
            return Parts(weights=1) if weights > 1 and net.links[part.center, part.column] else None
        is_spare = 0 < terms < count_of(net.terms)
        weights *= net.weights.shape[1] > 1
        return Parts(centers=1, terms=terms, weights=weights) if is_spare else None

    def without(self, part: _Part) -> "_Remainder":
        net, points, design = self.net, self.points, self.design
        size, axis = len(net), part.axis
        net = replace(net, by_both=net.by_both.copy(), weights=net.weights.copy())
        reshaped = np.zeros(size, bool)
        if part.kind == "weight":
            net.weights[part.center, part.column] = 0
        elif part.kind == "center":
            net.by_both[part.center] = -np.inf
        elif part.kind == "term":
            net.by_both[part.center, axis], reshaped[part.center] = -np.inf, True
        elif part.kind == "input":
            net.by_both[:, axis], reshaped = -np.inf, self.net.terms[:, axis]
            net.weights[size:-1][axis : axis + 1] = 0
        else:
            points, reshaped = points.copy(), self.net.terms[:, axis]
            points[axis] = self.whole.objective.rows.inputs[:, axis]
            net = _straightened(net, axis, self.points[axis], points[axis])
        net.weights[:size][~net.terms.any(axis=1)] = 0
        if part.axis >= 0:
            design = design.copy()
            design[size:-1] = points[: net.family.n_tail - 1]
            for center in np.flatnonzero(reshaped).tolist():
                design[center] = _activations(net, center, points)
            net.weights[:size][reshaped] *= height_ratios(
                design[:size][reshaped], self.design[:size][reshaped]
            )
        return _Remainder(self.whole, net, points, design, self._refitted_sums(net, design))

    def _refitted_sums(self, net: ScaledNetwork, design: Array) -> Array:
        """Least squares for the weights, in place, of each sum that has changed."""
        sums = self.sums.copy()
        for column in np.flatnonzero((net.weights != self.net.weights).any(axis=0)):
            rows = np.flatnonzero(net.links[:, column])
            values, curvatures = design[rows], self.whole.sum_curvatures[column]
            weighted = values * (curvatures + _SURE_ROW_WEIGHT * curvatures.mean())
            gram = (weighted @ values.T).astype(np.float64)
            gram.flat[:: len(gram) + 1] += 1e-4 * gram.diagonal() + 0.01
            missing = (
                self.whole.sums[column] - net.weights[rows, column].astype(sums.dtype) @ values
            )
            net.weights[rows, column] += dposv(gram, weighted @ missing)[1]
            sums[column] = net.weights[rows, column].astype(sums.dtype) @ values
        return sums

    def tidied(self) -> ScaledNetwork:
        """Without its empty centres, and with unused inputs as they were at the start."""
        net = self.net
        curves = tuple(
            curve if is_used else None if usual is None or is_straight(usual) else usual
            for curve, usual, is_used in zip(
                net.curves, net.family.usual_curves, net.used_axes, strict=True
            )
        )
        net = replace(net, curves=curves, centers=net.centers * net.terms)
        return net.with_centers(np.flatnonzero(net.terms.any(axis=1)))


def _straightened(net: ScaledNetwork, axis: int, curved: Array, straight: Array) -> ScaledNetwork:
    """Without one curve. The terms follow the line that has the curve's mean and spread."""
    slope = (float(curved.std()) + 1e-6) / (float(straight.std()) + 1e-6)
    offset = float(curved.mean() - slope * straight.mean())
    centers, curves = net.centers.copy(), list(net.curves)
    centers[:, axis], curves[axis] = (centers[:, axis] - offset) / slope, None
    net.by_both[:, axis] += np.log(slope)
    if net.family.linear:
        net.weights[-1] += offset * net.weights[len(net) + axis]
        net.weights[len(net) + axis] *= slope
    return replace(net, centers=centers, curves=tuple(curves))


def _activations(net: ScaledNetwork, center: int, points: Array) -> Array:
    axes = np.flatnonzero(net.terms[center])
    offsets = points[axes] - net.centers[center, axes, None].astype(points.dtype)
    factors = -0.5 * np.exp(2 * net.by_both[center, axes]).astype(points.dtype)
    return np.asarray(np.exp(np.maximum(factors @ np.square(offsets), MIN_EXPONENT)))


def height_ratios(new: Array, old: Array) -> Array:
    """For each centre, the factor that takes its new values nearest to its old."""
    overlaps, squares = np.einsum("in,in->i", new, old), np.einsum("in,in->i", new, new)
    return np.asarray((overlaps + 1e-9) / (squares + 1e-9))[:, None]
