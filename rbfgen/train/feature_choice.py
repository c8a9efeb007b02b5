"""Which of a window's features pay for their cycles.

Training a network for each set of features would take hours. So a stand-in judges them: a least-
squares fit of the targets, to which features are added one at a time. It sees each feature as it
is, and through cosines of its rank, so that it can also find classes that lie between others.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.stats import rankdata

from rbfgen.arrays import Bools, Floats, Ints
from rbfgen.train.feature_costs import CostVector, FeatureCosts

# Chosen by cross-validation on the training parts of three public recordings, and on five kinds of
# generated ones. Accuracy is flat around each of these.
_NOISE = 0.03  # of each feature's variance: new recordings drift, so prefer features that agree
_CYCLE_WEIGHT = 0.3  # 10 % more cycles must take 3 % off the stand-in's error
_FEATURE_WEIGHT = 0.007  # and each feature 0.7 %, for its flash and for what a network may overfit
_BEND_WEIGHT = 0.04  # and each bend 4 %, as it takes centres to follow one
_EXPLAINED_FLOOR = 0.2  # of the targets' variance
_BENDS = (2, 3)  # half turns across the ranks; one would be much like the feature itself
MAX_FEATURES = 32


@dataclass(frozen=True)
class Evidence:
    """What the stand-in is fitted to, with a row for each window."""

    features: Floats
    targets: Floats  # standardised outputs, or each class's probability
    weights: Floats
    negligible: float  # a share of the targets' variance that is not worth more features

    def take(self, rows: Bools | Ints) -> "Evidence":
        features, targets, weights = self.features[rows], self.targets[rows], self.weights[rows]
        return Evidence(features, targets, weights, self.negligible)

    def standardised(self, values: Floats) -> Floats:
        centred = values - np.average(values, axis=0, weights=self.weights)
        spread = np.sqrt(np.average(np.square(centred), axis=0, weights=self.weights))
        return np.asarray(centred / np.where(spread > 1e-9, spread, np.inf))

    @property
    def terms(self) -> Floats:
        """The stand-in's columns: every feature, and then every feature's cosines in turn."""
        angles = np.pi * (rankdata(self.features, axis=0) - 0.5) / len(self.features)
        bends = [self.standardised(np.cos(turns * angles)) for turns in _BENDS]
        return np.hstack([self.standardised(self.features), *bends])


class _Fit:
    """Ridge regression on some of the terms, which knows what each other term would add."""

    def __init__(self, evidence: Evidence) -> None:
        shares = np.sqrt(evidence.weights / evidence.weights.sum())[:, None]
        targets = (evidence.targets - np.average(evidence.targets, 0, evidence.weights)) * shares
        self.terms = evidence.terms * shares
        self.chosen = np.zeros(evidence.features.shape[1], bool)
        self.owners = np.arange(self.terms.shape[1]) % len(self.chosen)  # each term's feature
        # What is left of each term, and of its product with the targets, beside those in the fit.
        self.variances = np.square(self.terms).sum(axis=0) + _NOISE
        self.products = targets.T @ self.terms / (np.linalg.norm(targets) or 1.0)
        self.factor = np.zeros((0, len(self.owners)))  # of the terms' Gram matrix, by Cholesky
        self.is_open = self.terms.any(axis=0) | (not self.terms.any())
        self.unexplained, self.negligible, self.score = 1.0, evidence.negligible, np.inf

    @property
    def errors(self) -> Floats:
        """The share of the targets' variance that would be left with each term."""
        return np.asarray(self.unexplained - np.square(self.products).sum(axis=0) / self.variances)

    def with_term(self, term: int, score: float) -> "_Fit":
        size = np.sqrt(self.variances[term])
        row = (self.terms[:, term] @ self.terms - self.factor[:, term] @ self.factor) / size
        fit = copy(self)
        fit.chosen = self.chosen | (np.arange(len(self.chosen)) == self.owners[term])
        fit.is_open = self.is_open & (np.arange(len(row)) != term)
        fit.products = self.products - np.outer(self.products[:, term] / size, row)
        fit.variances = np.maximum(self.variances - np.square(row), _NOISE)
        fit.factor = np.vstack([self.factor, row])
        fit.unexplained, fit.score = self.errors[term], score
        return fit


def choose_features(
    evidence: Evidence, costs: FeatureCosts, allowance: CostVector, max_features: int
) -> Bools:
    """The first feature is the best that fits the allowance, or else the cheapest."""
    fit = _Fit(evidence)
    # Bends come second: they fit the training data sooner, and carry over worse to new recordings.
    for n_terms in (len(fit.chosen), len(fit.owners)):
        offered = np.arange(len(fit.owners)) < n_terms
        # A thrifty path can miss a channel whose first band is dear, so a freer one is tried too.
        paths = (
            _path(fit, offered, costs, allowance, max_features, thrift) for thrift in (1, 0.25)
        )
        fit = min(chain([fit], *paths), key=lambda each: each.score)
    return fit.chosen


def _path(
    fit: _Fit,
    offered: Bools,
    costs: FeatureCosts,
    allowance: CostVector,
    max_features: int,
    thrift: float,
) -> Iterator[_Fit]:
    """Forward selection, in which cycles count for `thrift` of their weight. One dear feature can
    open the way to several cheap ones, so it goes on past a worse score."""
    is_bend = np.arange(len(fit.owners)) >= len(fit.chosen)
    for _ in range(MAX_FEATURES):
        cost = costs.with_each(fit.chosen)[fit.owners]
        counts = fit.chosen.sum() + ~fit.chosen[fit.owners]
        excess = np.where(offered & fit.is_open, (cost / allowance).max(axis=1), np.inf)
        max_excess = 1 if fit.chosen.any() else max(1, excess.min())
        fits = (excess <= max_excess) & (counts <= max_features)
        if not fits.any():
            break
        # Akaike's penalty takes away what so many terms would explain by chance.
        expected = fit.errors * np.exp(2 * len(fit.factor) / len(fit.terms))
        # As odds, so that a gain counts both where little is explained and where nearly all is.
        odds = np.hypot(expected, fit.negligible) / (np.maximum(1 - expected, 0) + _EXPLAINED_FLOOR)
        n_bends = (~fit.is_open & is_bend).sum() + is_bend
        size = _FEATURE_WEIGHT * counts + _BEND_WEIGHT * n_bends
        price = cost[:, 0] ** _CYCLE_WEIGHT
        scores = odds * price * np.exp(size)
        term = int(np.where(fits, scores / price ** (1 - thrift), np.inf).argmin())
        yield (fit := fit.with_term(term, scores[term]))
