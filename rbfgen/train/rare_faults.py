"""A two-class model's threshold, for a given share of false alarms of the rarer class.

The threshold goes into the bias, so every way of running the model uses it. `log_priors` takes it
out again for the probabilities.
"""

from dataclasses import replace

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.errors import InputError
from rbfgen.model.thresholds import cautious_share, threshold_for
from rbfgen.train.examples import Examples
from rbfgen.train.problem import Problem
from rbfgen.train.settings import Settings
from rbfgen.train.summary import Finished, Summary
from rbfgen.train.trials import Validated

_TIE_MARGIN = 1e-3  # in log odds: rows that share the threshold's score raise no alarm


def check_two_classes(examples: Examples, settings: Settings) -> None:
    if settings.false_alarms and not (examples.classes and examples.classes.rule == "binary"):
        raise InputError("--false-alarms is for an anomaly model, or for one of two classes.")


def with_threshold(problem: Problem, settings: Settings, finished: Finished) -> Finished:
    network, validated, share = finished.network, finished.validated, settings.false_alarms
    if not network.classes:
        return finished
    if not share:
        # An imitation is fitted to its original's probabilities, and takes over its threshold.
        shifts = network.classes.log_priors[-network.n_sums :] or 0
        return replace(finished, network=replace(network, bias=network.bias - shifts))
    rare = _rare_class(problem)
    towards_rare = 1 if rare else -1
    scores = (
        towards_rare * _comparable_sums(problem, validated)[validated.held_out.labels != rare, 0]
    )
    if not len(scores):
        raise InputError("--false-alarms needs more rows, as validation holds out no normal one.")
    # From their median, as the guess at a short table's tail goes by the largest one's size.
    middle = float(np.median(scores))
    threshold = middle + threshold_for(scores - middle, cautious_share(share, len(scores)))
    shift = towards_rare * (threshold + _TIE_MARGIN)
    classes = replace(network.classes, log_priors=(-shift, shift))
    return replace(finished, network=replace(network, bias=network.bias - shift, classes=classes))


def at_threshold(problem: Problem, finished: Finished, summary: Summary) -> Summary:
    """The summary, with what validation finds at the model's own threshold."""
    classes, held_out = finished.network.classes, finished.validated.held_out
    if not (classes and classes.log_priors) or problem.examples.is_imitation:
        return summary
    rare = _rare_class(problem)
    chosen = classes.choose(_comparable_sums(problem, finished.validated) - classes.log_priors[1])
    is_rare, is_alarm = held_out.labels == rare, chosen == rare
    validation = summary.validation | {
        "accuracy": float(np.average(is_rare == is_alarm, weights=held_out.weights)),
        "rare_class": classes.labels[rare],
        "flagged": float(is_alarm[~is_rare].mean()),
        "recall": float(is_alarm[is_rare].mean()) if is_rare.any() else None,
    }
    return replace(summary, validation=validation)


def _comparable_sums(problem: Problem, validated: Validated) -> Floats:
    """The held-out sums, as if each fold had had the whole table's share of each class.

    A fold that holds out a file of normal rows sees fewer of them, and so scores that file higher.
    """
    by_class = problem.rows.targets * problem.rows.weights[:, None]
    totals = np.vstack([problem.hold_out.trained.T @ by_class, by_class.sum(axis=0)]) + 0.5
    half_odds = np.log(totals[:, 1] / totals[:, 0]) / 2  # a sum is half of the log odds
    folds = problem.hold_out.held[validated.held_out.places].argmax(axis=1)
    return np.asarray(validated.sums + (half_odds[-1] - half_odds[folds])[:, None])


def _rare_class(problem: Problem) -> int:
    """The second, if there are as many rows of each."""
    counts = problem.examples.y.sum(axis=0)
    return int(counts[1] <= counts[0])
