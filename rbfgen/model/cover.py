"""Fitting a few Gaussians to rows, each with its own centre and correlations."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rbfgen.arrays import Bools, Floats, Ints
from rbfgen.model.ellipsoids import MAX_BLOCK, in_blocks, n_terms, squared_distances

MAX_ELLIPSOIDS = 16
# These were chosen on the training parts of eight public tables, by what a threshold on held-out
# rows then catches: of a class that is left out, and of points drawn evenly within the ranges.
_USUAL_TERMS = 1100  # multiplications for one score; twice as many catch no more
_MAX_TERMS = 4000  # what an ellipsoid for each class may take, before its blocks shrink
_ROWS_PER_ELLIPSOID = 20
_ROWS_PER_AXIS = 2  # of an ellipsoid's block
_PRIOR_ROWS = 5  # each covariance leans on the pooled one by this many rows
_ROUNDS = 4

_ROWS_PER_CORRELATION = 5  # of the whole table, for each axis of a block
_MAX_ROWS = 3000
_MAX_CELLS = 80_000


class Mixture(NamedTuple):
    """In blocks, as Ellipsoids has them. A distance of 1 is one standard deviation."""

    centers: Floats
    matrices: Floats
    shares: Floats

    def distances(self, points: Floats) -> Floats:
        """Squared, of shape (points, Gaussians)."""
        blocks = in_blocks(points, self.centers.shape[2])
        return squared_distances(blocks, self.centers, self.matrices)

    def costs(self, points: Floats) -> Floats:
        """Minus twice the logarithm of each density, but for a constant."""
        diagonals = np.diagonal(self.matrices, axis1=2, axis2=3)
        return np.asarray(self.distances(points) - 2 * np.log(diagonals).sum(axis=(1, 2)))

    def log_likelihood(self, points: Floats) -> Floats:
        return np.asarray(np.logaddexp.reduce(np.log(self.shares) - self.costs(points) / 2, axis=1))


@dataclass(frozen=True)
class Cover:
    """Rows to be covered, and the size of their cover."""

    points: Floats  # in random order, so that the first few are a fair sample
    labels: Ints  # no Gaussian takes rows of two labels
    floors: Floats  # a deviation that is added along each axis
    slack: Floats  # and one along each of these rows
    count: int
    block: int

    @classmethod
    def sized(cls, points: Floats, labels: Ints, floors: Floats, slack: Floats) -> "Cover":
        """With as many Gaussians, and as large blocks, as the rows support and a chip affords."""
        n_axes = points.shape[1]
        n_rows = min(len(points), _most_rows(n_axes))
        n_classes = len(np.unique(labels))
        if n_classes * n_axes > _MAX_TERMS or n_classes > 4 * MAX_ELLIPSOIDS:
            labels, n_classes = np.zeros_like(labels), 1
        widest = max(1, min(n_axes, MAX_BLOCK, n_rows // _ROWS_PER_CORRELATION))
        while widest > 1 and n_classes * n_terms(n_axes, widest) > _MAX_TERMS:
            widest -= 1
        block = widest if widest in (1, n_axes) else _even_block(n_axes, widest // 2 * 2)
        supported = n_rows // max(_ROWS_PER_ELLIPSOID, _ROWS_PER_AXIS * block)
        count = min(supported, _USUAL_TERMS // n_terms(n_axes, block), MAX_ELLIPSOIDS)
        return cls(points, labels, floors, slack, max(count, n_classes), block)

    def with_count(self, count: int) -> "Cover":
        return replace(self, count=count)

    def fit(self, among: Bools | slice = slice(None)) -> Mixture:
        """By hard-assignment EM."""
        most = _most_rows(len(self.floors))
        points = self.points[among][:most]
        labels = np.unique(self.labels[among][:most], return_inverse=True)[1]
        members, weights = self._first_members(points, labels), np.ones(len(points))
        for round_ in range(_ROUNDS):
            _, first, members = np.unique(members, return_index=True, return_inverse=True)
            gaussians = self._gaussians(points, members, weights)
            is_last = round_ == _ROUNDS - 1
            costs = gaussians.distances(points) if is_last else gaussians.costs(points)
            members = np.where(labels[:, None] == labels[first], costs, np.inf).argmin(axis=1)
        # The rim sets the threshold, so move some weight there, as for a least-volume ellipsoid.
        radii = np.sqrt(costs.min(axis=1)) + 1e-9
        weights = np.clip(radii / np.quantile(radii, 0.99), 0.03, 1)
        members = np.unique(members, return_inverse=True)[1]
        return self._gaussians(points, members, weights / weights.mean())

    def _first_members(self, points: Floats, labels: Ints) -> Ints:
        """Each class gets its share of the Gaussians, which start apart, as in k-means++."""
        sizes = np.bincount(labels)
        counts = np.ones(len(sizes), np.int64)
        while counts.sum() < self.count:
            counts[np.argmax(np.sqrt(sizes) / counts)] += 1
        standard = points / np.sqrt(points.var(axis=0) + np.square(self.floors))
        members, rng = np.zeros(len(points), np.int64), np.random.default_rng(0)
        for label, count in enumerate(counts):
            own = standard[labels == label]
            apart = [np.square(own - own[0]).sum(axis=1)]
            while len(apart) < count and (nearest := np.min(apart, axis=0)).any():
                seed = own[rng.choice(len(own), p=nearest / nearest.sum())]
                apart.append(np.square(own - seed).sum(axis=1))
            members[labels == label] = counts[:label].sum() + np.argmin(apart, axis=0)
        return members

    def _gaussians(self, points: Floats, members: Ints, weights: Floats) -> Mixture:
        blocks, sizes = in_blocks(points, self.block), np.bincount(members, weights)
        centers, scatters = [], []
        for index in range(len(sizes)):
            own, own_weights = blocks[members == index], weights[members == index]
            centers.append(np.average(own, axis=0, weights=own_weights))
            offsets = (own - centers[-1]).swapaxes(0, 1)
            scatters.append((offsets.swapaxes(1, 2) * own_weights) @ offsets)
        pooled = np.sum(scatters, axis=0) / len(points)
        covariances = (scatters + _PRIOR_ROWS * pooled) / (sizes + _PRIOR_ROWS)[:, None, None, None]
        floors = in_blocks(np.square(self.floors)[None], self.block, padding=1.0)
        covariances += floors[..., None] * np.eye(self.block)
        slack = in_blocks(self.slack, self.block).swapaxes(0, 1)
        covariances += slack.swapaxes(1, 2) @ slack
        matrices = np.tril(np.linalg.inv(np.linalg.cholesky(covariances)))
        return Mixture(np.array(centers), matrices, sizes / sizes.sum())


def _even_block(n_axes: int, widest: int) -> int:
    """The least that needs no more blocks than `widest` does. The C takes two axes at a time."""
    n_blocks = -(-n_axes // widest)
    return -(-n_axes // (2 * n_blocks)) * 2


def _most_rows(n_axes: int) -> int:
    return min(_MAX_ROWS, max(300, _MAX_CELLS // n_axes))
