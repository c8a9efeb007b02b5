"""Which of a window's features pay for their cycles.

Training a network for each set of features would take hours. So a stand-in judges them: a least-
squares fit of the targets, to which features are added one at a time. It sees each feature twice,
as it is and folded about its median, so that it can also find a class that lies between others.
"""

from dataclasses import dataclass

import numpy as np

from rbfgen.arrays import Bools, Floats, Ints
from rbfgen.train.feature_costs import Cost, FeatureCosts

# Chosen by cross-validation on the training parts of three public recordings, and on five kinds of
# generated ones. Accuracy is flat around each of these, and falls from a cycle weight of 0.3 on.
_NOISE = 0.03  # of each feature's variance: new recordings drift, so prefer features that agree
_CYCLE_WEIGHT = 0.15  # 10 % more cycles must take 1.5 % off the stand-in's error
_FEATURE_WEIGHT = 0.005  # and each feature 0.5 %, for its flash and for what a network may overfit
_ERROR_FLOOR = 0.02  # of the targets' variance
MAX_FEATURES = 32


@dataclass(frozen=True)
class Evidence:
    """What the stand-in is fitted to, with a row for each window."""

    features: Floats
    targets: Floats  # standardised outputs, or each class's probability
    weights: Floats

    def take(self, rows: Bools | Ints) -> "Evidence":
        return Evidence(self.features[rows], self.targets[rows], self.weights[rows])

    def standardised(self, values: Floats) -> Floats:
        centred = values - np.average(values, axis=0, weights=self.weights)
        spread = np.sqrt(np.average(np.square(centred), axis=0, weights=self.weights))
        return np.asarray(centred / np.where(spread > 1e-9, spread, np.inf))

    @property
    def terms(self) -> Floats:
        """The stand-in's columns: every feature, and then every folded one."""
        plain = self.standardised(self.features)
        folded = np.abs(plain - np.median(plain, axis=0))
        return np.hstack([plain, folded - np.average(folded, axis=0, weights=self.weights)])


def choose_features(evidence: Evidence, costs: FeatureCosts, allowance: Cost, most: int) -> Bools:
    """Forward selection. The first feature is the best that fits, or else the cheapest."""
    n_rows, n_features = evidence.features.shape
    shares = np.sqrt(evidence.weights / evidence.weights.sum())[:, None]
    terms = evidence.terms * shares
    targets = (evidence.targets - np.average(evidence.targets, 0, evidence.weights)) * shares
    targets /= np.linalg.norm(targets) or 1.0
    # What is left of each term, and of its product with the targets, beside the chosen terms.
    variances, products = np.square(terms).sum(axis=0), targets.T @ terms
    is_open = (variances > 1e-9) | (not variances.any())
    variances += _NOISE
    factor = np.zeros((0, 2 * n_features))  # of the terms' Gram matrix, by Cholesky

    chosen, unexplained = np.zeros(n_features, bool), 1.0
    best_score, best = np.inf, chosen
    while chosen.sum() < most and is_open.any():
        cost = np.tile(costs.with_each(chosen), (2, 1))
        excess = (cost / allowance).max(axis=1)
        is_open &= excess <= (1 if chosen.any() else max(1, excess[is_open].min()))
        if not is_open.any():
            break
        errors = unexplained - np.square(products).sum(axis=0) / variances
        # Akaike's penalty takes away what so many terms would explain by chance.
        expected = errors * np.exp(2 * len(factor) / n_rows) + _ERROR_FLOOR
        expected *= np.exp(_FEATURE_WEIGHT * (chosen.sum() + np.tile(~chosen, 2)))
        scores = np.where(is_open, expected * cost[:, 0] ** _CYCLE_WEIGHT, np.inf)
        term = int(scores.argmin())
        chosen = chosen | (np.arange(n_features) == term % n_features)
        # One dear feature can open the way to several cheap ones, so go on past a worse score.
        if scores[term] < best_score:
            best_score, best = scores[term], chosen

        size = np.sqrt(variances[term])
        row = (terms[:, term] @ terms - factor[:, term] @ factor) / size
        row[term], is_open[term], unexplained = 0, False, errors[term]
        products -= np.outer(products[:, term] / size, row)
        variances = np.maximum(variances - np.square(row), _NOISE)
        factor = np.vstack([factor, row])
    return best


def stand_in_errors(evidence: Evidence, trained: Bools, held: Bools, classify: bool) -> Floats:
    """The weighted sum over the held rows: of wrong labels, or of each output's squared error."""
    terms = np.column_stack([evidence.terms, np.ones(len(evidence.weights))])
    weighted = terms[trained].T * evidence.weights[trained] / evidence.weights[trained].sum()
    ridge = np.diag([*[_NOISE] * (terms.shape[1] - 1), 0])
    fitted = terms @ np.linalg.solve(
        weighted @ terms[trained] + ridge, weighted @ evidence.targets[trained]
    )
    guesses, truth = fitted[held], evidence.targets[held]
    if classify:
        errors = (guesses.argmax(axis=1) != truth.argmax(axis=1))[:, None]
        return np.asarray(evidence.weights[held] @ errors)
    return np.asarray(evidence.weights[held] @ np.square(guesses - truth))
