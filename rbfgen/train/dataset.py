"""Training rows in standardised units, and the ways they are sampled and split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rbfgen.arrays import Array, Floats, Ints, softmax
from rbfgen.model.hold_out import HoldOut

_ENOUGH_VALIDATION_ROWS = 1200  # gives a mean square of normal errors to 4 %


@dataclass(frozen=True)
class Dataset:
    inputs: Floats  # (rows, inputs that vary)
    targets: Floats  # standardised outputs, or each class's probability
    weights: Floats  # their mean is about 1
    classify: bool
    negligible_loss: float = 0.0
    numbers: Ints | None = None  # each row's place in the whole problem, if this is a part of it
    clip: Floats | None = None  # (2, outputs): where the outputs saturate, or else infinite

    @classmethod
    def joined(cls, parts: Sequence["Dataset"]) -> "Dataset":
        return replace(
            parts[0],
            inputs=np.vstack([part.inputs for part in parts]),
            targets=np.vstack([part.targets for part in parts]),
            weights=np.concatenate([part.weights for part in parts]),
            numbers=np.concatenate([part.places for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def n_sums(self) -> int:
        count = int(self.targets.shape[1])
        return 1 if self.classify and count == 2 else count

    @property
    def places(self) -> Ints:
        return np.arange(len(self)) if self.numbers is None else self.numbers

    @property
    def saturated(self) -> Floats:
        """1 for a target at its upper limit, -1 for one at its lower, and else 0."""
        low, high = (-np.inf, np.inf) if self.clip is None else self.clip
        return np.asarray(1.0 * (self.targets >= high) - (self.targets <= low))

    @property
    def labels(self) -> Ints:
        """Each row's class. Regression has one."""
        return self.targets.argmax(axis=1) if self.classify else np.zeros(len(self), np.int64)

    def take(self, index: Array | slice) -> "Dataset":
        return replace(
            self,
            inputs=self.inputs[index],
            targets=self.targets[index],
            weights=self.weights[index],
            numbers=self.places[index],
        )

    def answers(self, sums: Floats) -> Floats:
        """Weighted sums in the form of the targets."""
        if not self.classify:
            return sums if self.clip is None else np.asarray(np.clip(sums, *self.clip))
        return softmax(np.hstack([-sums, sums]) if self.n_sums == 1 else sums)

    def losses(self, sums: Floats) -> Floats:
        """Each row's weighted squared error. For classes it is half the Brier score, which is
        near the error rate but less noisy, and which no single row can dominate."""
        squares = np.square(self.answers(sums) - self.targets).sum(axis=1)
        return np.asarray(self.weights * squares / (2 if self.classify else self.n_sums))

    @property
    def variances(self) -> Floats:
        """Of each target: the squared error of always giving its mean."""
        mean = np.average(self.targets, axis=0, weights=self.weights)
        return np.asarray(np.average(np.square(self.targets - mean), axis=0, weights=self.weights))

    def explained(self, sums: Floats, variances: Floats) -> float:
        """The share of these variances that the answers explain."""
        errors = np.average(np.square(self.answers(sums) - self.targets), 0, self.weights).sum()
        return float(1 - errors / variances.sum()) if variances.sum() > 1e-20 else 1.0

    def sample(self, max_rows: int, rng: np.random.Generator) -> "Dataset":
        """At most about `max_rows` rows, in order. Rare classes keep theirs, at a lower weight."""
        if len(self) <= max_rows:
            return self
        labels = self.labels
        counts = np.bincount(labels)
        # Heavy rows are likelier, so that a few of them cannot be missed.
        chances = np.maximum(max_rows * self.weights / self.weights.sum(), 1e-12)
        chances = np.minimum(1, np.maximum(chances, max_rows / 10 / len(counts) / counts[labels]))
        kept = np.flatnonzero(rng.random(len(self)) < chances)
        weights = self.weights[kept] / chances[kept]
        return replace(self.take(kept), weights=weights / weights.mean())


class Fold(NamedTuple):
    train: Dataset
    held_out: Dataset
    across: int = -1  # in a grid: the column between whose levels the held-out rows lie


def split(rows: Dataset, hold_out: HoldOut) -> list[Fold]:
    """Cross-validation. On independent rows it stops once 1,200 have been validated."""
    part = hold_out.take(rows.places)
    across = hold_out.across or (-1,) * part.held.shape[1]
    folds: list[Fold] = []
    for trained, held, column in zip(part.trained.T, part.held.T, across, strict=True):
        validated = sum(len(fold.held_out) for fold in folds if fold.across == column)
        # Each block or group is one draw, however many rows it has, so all of them are needed.
        is_enough = hold_out.units is None and validated >= _ENOUGH_VALIDATION_ROWS
        if trained.any() and held.any() and not is_enough:
            folds.append(Fold(rows.take(trained), rows.take(held), column))
    return folds or [Fold(rows, rows)]  # the rows are all the same
