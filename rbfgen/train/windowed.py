"""Training on windows: choose their features, train on those, and validate the choice too."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from rbfgen.arrays import Bools, Floats
from rbfgen.errors import CheckFailed, InputError
from rbfgen.model.hold_out import HoldOut, of_windows
from rbfgen.run import BuildFailed, RunFailed
from rbfgen.train.feature_choice import MAX_FEATURES, Evidence, choose_features, stand_in_errors
from rbfgen.train.feature_costs import FeatureCosts, allowance
from rbfgen.train.problem import Examples
from rbfgen.train.search import progress
from rbfgen.train.settings import Settings
from rbfgen.train.summary import Scores, Trained

_EVIDENCE_ROWS = 8000
# The windows of one recording are much alike, so they say far less than as many separate rows. On
# people held out of a training set, this gained 3 points of accuracy; 10 and 100 did about as well.
_CLASS_PRIOR_STRENGTH = 30.0
_CLEAR_GAIN = 0.04  # in accuracy; a smaller one is mostly the luck of the folds


def train_on_windows(
    examples: Examples, settings: Settings, train: Callable[[Examples, Settings], Trained]
) -> Trained:
    """`examples` has every feature that its window offers, and `train` takes ordinary rows."""
    assert examples.window and examples.starts is not None
    if not np.ptp(examples.X, axis=0).any():
        raise InputError("every window is the same, so there is nothing to predict from.")
    labels = examples.y.argmax(axis=1) if examples.classes else np.zeros(len(examples.X), int)
    hold_out = of_windows(
        examples.starts, examples.window.length, labels, examples.groups, settings.time_ordered
    )
    evidence = _evidence(examples, settings)
    rows = np.random.default_rng(settings.seed).permutation(len(examples.X))[:_EVIDENCE_ROWS]
    evidence, most = evidence.take(rows), MAX_FEATURES
    # Each chosen feature has paid its way. On logarithms much is linear, and with that term
    # validation found the same accuracy in a third of the centres.
    settings = replace(settings, drop_inputs=False, linear=settings.linear is not False)
    costs = FeatureCosts(examples.window)
    limits = allowance(settings)
    while True:
        progress.info("choosing among %d features", len(examples.inputs))
        choose = partial(choose_features, costs=costs, allowance=limits, most=most)
        chosen = choose(evidence)
        try:
            trained = _train_cautiously(_only(examples, chosen, hold_out), settings, train)
            break
        except (BuildFailed, RunFailed):
            raise
        except CheckFailed:  # no network fits, as the costs were only rough
            if (limits <= 1).all():
                raise
            if (most := int(chosen.sum()) * 2 // 3) == 0:
                limits, most = np.ones_like(limits), 1  # which leaves the cheapest feature
    errors = _errors_of_choice(
        evidence, hold_out.take(rows), chosen, choose, bool(examples.classes)
    )
    summary = replace(trained.summary, validation=_corrected(trained.summary.validation, *errors))
    return Trained(replace(trained.network, validation=summary.as_stored), summary)


def _train_cautiously(
    examples: Examples, settings: Settings, train: Callable[[Examples, Settings], Trained]
) -> Trained:
    """A classifier gets strong priors, unless they clearly keep it from fitting its classes."""
    if not examples.classes or settings.ridge != "auto":
        return train(examples, settings)
    cautious = train(examples, replace(settings, prior_strength=_CLASS_PRIOR_STRENGTH))
    if cautious.summary.training["accuracy"] > 1 - 2 * _CLEAR_GAIN:
        return cautious
    bold = train(examples, settings)
    gain = bold.summary.validation["accuracy"] - cautious.summary.validation["accuracy"]
    return bold if gain > _CLEAR_GAIN else cautious


def _evidence(examples: Examples, settings: Settings) -> Evidence:
    y, weights = examples.y, examples.sample_weight
    weights = np.ones(len(y)) if weights is None else weights / weights.max()
    if not examples.classes:
        y = y / [column.span for column in examples.outputs]
        y = Evidence(examples.X, y, weights).standardised(y)
    elif settings.class_weight == "balanced":
        weights = weights / (y @ (weights @ y))
    return Evidence(examples.X, y, weights)


def _only(examples: Examples, chosen: Bools, hold_out: HoldOut) -> Examples:
    assert examples.window
    return replace(
        examples,
        X=examples.X[:, chosen],
        inputs=tuple(examples.inputs[index] for index in np.flatnonzero(chosen)),
        window=examples.window.with_only(chosen),
        starts=None,
        hold_out=hold_out,
    )


def _errors_of_choice(
    evidence: Evidence,
    hold_out: HoldOut,
    chosen: Bools,
    choose: Callable[[Evidence], Bools],
    classify: bool,
) -> tuple[Floats, Floats]:
    """The stand-in's mean held-out errors: with the features that were chosen on all windows, and
    with features that each fold chose without its held-out ones."""
    totals = []
    for trained, held in zip(hold_out.trained.T, hold_out.held.T, strict=True):
        if trained.any():
            views = (
                evidence.features[:, kept] for kept in (chosen, choose(evidence.take(trained)))
            )
            totals.append(
                [
                    stand_in_errors(replace(evidence, features=view), trained, held, classify)
                    for view in views
                ]
            )
    seen, unseen = np.sum(totals, axis=0) / (evidence.weights @ hold_out.held).sum()
    return seen, np.maximum(seen, unseen)


def _corrected(validation: Scores, seen: Floats, unseen: Floats) -> Scores:
    """The network's folds used features that were chosen with their held-out windows in view.
    Take from its scores what that gave to the stand-in."""
    if "accuracy" in validation:
        return validation | {"accuracy": max(0.0, validation["accuracy"] - (unseen - seen).item())}
    ratios = np.divide(unseen, seen, out=np.ones_like(seen), where=seen > 0)
    return validation | {
        "rmse": (np.sqrt(ratios) * validation["rmse"]).tolist(),
        "worst_error": (np.sqrt(ratios) * validation["worst_error"]).tolist(),
        "r2": (1 - ratios * (1 - np.array(validation["r2"]))).tolist(),
    }
