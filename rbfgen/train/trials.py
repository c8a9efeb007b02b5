"""Validated candidates, and the rules that choose among them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rbfgen.arrays import Floats, Ints
from rbfgen.model.provenance import HeldOut
from rbfgen.train.dataset import Dataset, Fold
from rbfgen.train.prices import rough_cycles
from rbfgen.train.scaled_network import Family, ScaledNetwork

# Multiples of 4 suit the kernels, which take centres a few at a time.
LADDER = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)

# Two losses tie if they differ by less than a standard error, held within these shares. A fit
# that ends in another local minimum differs by about 4 %. And however noisy validation is, a
# cheaper network is not worth more than 10 %, which is 5 % of the RMSE.
NARROWEST_TIE, WIDEST_TIE = 0.04, 0.1
_MOSTLY_NOISE = 0.3  # a validation R² below this may be luck


@dataclass(frozen=True, eq=False)
class Validated:
    """The answers for held-out rows, each from a fit that did not see it."""

    held_out: Dataset
    sums: Floats
    across: Ints  # for each held-out row, that of its Fold
    variances: Floats  # of the targets, against which R² is measured

    @classmethod
    def of(cls, folds: Sequence[Fold], sums: Floats, kind: HeldOut) -> "Validated":
        parts = [fold.held_out for fold in folds]
        held_out = Dataset.joined(parts)
        variances = held_out.variances
        if kind == "blocks" and not held_out.classify:
            # Any two drifts seem related. So a log is scored as each block would be on its own.
            variances = np.average([part.variances for part in parts], 0, list(map(len, parts)))
        elif kind == "levels":  # the outer levels are never held out, but are part of the spread
            variances = Dataset.joined([folds[0].train, parts[0]]).variances
        across = np.repeat([fold.across for fold in folds], list(map(len, parts)))
        return Validated(held_out, sums, across, variances)

    def or_worse(self, sums: Floats) -> "Validated":
        """For a network that was fitted to the validated method: each row counts with that
        method's error, or with the network's own if that is larger."""
        targets = self.held_out.targets
        is_worse = np.abs(sums - targets) > np.abs(self.sums - targets)
        return replace(self, sums=np.where(is_worse, sums, self.sums))

    @cached_property
    def losses(self) -> Floats:
        return self.held_out.losses(self.sums)

    @cached_property
    def loss(self) -> float:
        """In a grid, the geometric mean over its inputs. The error between the levels of a coarse
        one would otherwise hide every gain along the others."""
        means = [self.losses[self.across == column].mean() for column in np.unique(self.across)]
        return float(np.prod(np.power(means, 1 / len(means))))

    @property
    def explained(self) -> float:
        return self.held_out.explained(self.sums, self.variances)

    @property
    def exact(self) -> bool:
        return self.loss <= self.held_out.negligible_loss

    def matches(self, other: "Validated", widest_tie: float = WIDEST_TIE) -> bool:
        """No worse than the other, give or take a standard error of their difference."""
        noise = np.std(self.losses - other.losses) / np.sqrt(len(self.losses))
        slack = float(np.clip(noise, NARROWEST_TIE * other.loss, widest_tie * other.loss))
        return self.loss <= other.loss + max(slack, self.held_out.negligible_loss)


@dataclass(frozen=True, eq=False)
class Trial(Validated):
    """One family at one size, fitted to each fold."""

    size: int
    nets: Sequence[ScaledNetwork]

    @property
    def family(self) -> Family:
        return self.nets[0].family

    @property
    def kind(self) -> tuple[str, bool, int]:
        return self.family.kind

    @cached_property
    def cost(self) -> float:
        return float(np.mean([rough_cycles(net) for net in self.nets]))


def most_accurate(trials: Sequence[Trial]) -> Trial:
    return min(trials, key=lambda trial: trial.loss)


def cheapest_good(trials: Sequence[Trial]) -> Trial:
    """The cheapest trial within noise of the best."""
    best = most_accurate(trials)
    smallest = min(trials, key=lambda trial: trial.cost)
    if best.held_out.explained(best.sums, best.held_out.variances) < _MOSTLY_NOISE:
        # Of many networks fitted to noise, the best gains about two standard errors by luck.
        gains = smallest.losses - best.losses
        if best.explained < 0 or gains.mean() < 2 * gains.std() / np.sqrt(len(gains)):
            return smallest
    good = [trial for trial in trials if trial.matches(best)]
    return min(good, key=lambda trial: (trial.cost, trial.loss))


def stalled(trials: Sequence[Trial], latest: Trial) -> bool:
    """Whether doubling the cost has stopped paying. Small networks often sit on a plateau."""
    best = most_accurate(trials)
    halves = [trial.loss for trial in trials if trial.cost <= 0.55 * latest.cost]
    plateau = 48 if best.loss > 0.5 and latest.family.n_axes <= 3 else 12  # ripples take many
    flat = min(halves, default=np.inf) <= 1.015 * best.loss
    return best.exact or (flat and latest.size >= plateau)
