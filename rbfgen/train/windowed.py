"""Training on windows: choose their features, train on those, and validate the choice too."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from rbfgen.arrays import Bools, Floats, Ints
from rbfgen.errors import InputError
from rbfgen.model import Network, describe_columns
from rbfgen.model.columns import accepted_limits
from rbfgen.model.hold_out import HoldOut, of_windows
from rbfgen.train.budget import OverBudget
from rbfgen.train.examples import Examples
from rbfgen.train.feature_choice import MAX_FEATURES, Evidence, choose_features
from rbfgen.train.feature_costs import FeatureCosts, allowance
from rbfgen.train.search import progress
from rbfgen.train.settings import Settings
from rbfgen.train.summary import Scores, Summary
from rbfgen.train.trained import Trained

_MAX_ROWS = 6000  # for choosing features, and for each fold's network
# The windows of one recording are much alike, so they say far less than as many separate rows. On
# people held out of a training set, this gained 3 points of accuracy; 10 and 100 did about as well.
_CLASS_PRIOR_STRENGTH = 30.0
# Of the stand-in's error; True is for classes, which are well apart long before it is 0.
_NEGLIGIBLE = {False: 0.01, True: 0.1}
_CLEAR_GAIN = 0.04  # in accuracy; a smaller one is mostly the luck of the folds

Trainer = Callable[[Examples, Settings], Trained]


def train_on_windows(examples: Examples, settings: Settings, train: Trainer) -> Trained:
    """`examples` has every feature that its window offers, and `train` takes ordinary rows."""
    if not np.ptp(examples.X, axis=0).any():
        raise InputError("every window is the same, so there is nothing to predict from.")
    training = _Training(examples, settings, train)
    trained = training.within_budget()
    summary = training.validated(trained)
    return Trained(replace(trained.network, validation=summary.as_stored), summary)


class _Training:
    def __init__(self, examples: Examples, settings: Settings, train: Trainer) -> None:
        assert examples.window and examples.starts is not None
        self.examples, self.train = examples, train
        self.window, self.starts = examples.window, examples.starts
        # Each chosen feature has paid its way. On logarithms much is linear, and with that term
        # validation found the same accuracy in a third of the centres.
        self.settings = replace(settings, drop_inputs=False, linear=settings.linear is not False)
        self.evidence, self.costs = _evidence(examples, settings), FeatureCosts(self.window)
        self.allowance, self.max_features = allowance(settings), MAX_FEATURES
        self.rows = np.arange(len(examples.X))
        self.hold_out = self._hold_out(self.rows)

    def within_budget(self) -> Trained:
        while True:
            progress.info("choosing among %d features", len(self.window.features))
            chosen = self._choose(self.rows)
            try:
                return self._train_cautiously(self._examples(self.rows, chosen, self.hold_out))
            except OverBudget:  # as the costs were only rough
                if (self.allowance <= 1).all():
                    raise
                self.max_features = int(chosen.sum()) * 2 // 3
                if not self.max_features:  # which leaves the cheapest feature
                    self.allowance, self.max_features = np.ones_like(self.allowance), 1

    def _train_cautiously(self, examples: Examples) -> Trained:
        """A classifier keeps strong priors, unless they clearly stop it fitting its classes."""
        if not examples.classes or self.settings.ridge != "auto":
            return self.train(examples, self.settings)
        self.settings = replace(self.settings, prior_strength=_CLASS_PRIOR_STRENGTH)
        cautious = self.train(examples, self.settings)
        if cautious.summary.training["accuracy"] > 1 - 2 * _CLEAR_GAIN:
            return cautious
        bold_settings = replace(self.settings, prior_strength=1.0)
        bold = self.train(examples, bold_settings)
        gain = bold.summary.validation["accuracy"] - cautious.summary.validation["accuracy"]
        if gain <= _CLEAR_GAIN:
            return cautious
        self.settings = bold_settings
        return bold

    def validated(self, trained: Trained) -> Summary:
        """The trainer's own scores flatter, as its features were chosen with every window in view.
        So each fold chooses again, and trains a network of the same shape."""
        shape = trained.network
        settings = replace(
            self.settings, n_centers=shape.n_centers, max_cycles=None, max_flash=None, max_ram=None
        )
        if settings.method == "refined" and settings.sigma == "auto":
            settings = replace(settings, widths=shape.layer.width_layout)
        errors, held_rows = [], []
        for is_trained, is_held in zip(self.hold_out.trained.T, self.hold_out.held.T, strict=True):
            progress.info("validating the choice of features")
            rows, held = self._sample(np.flatnonzero(is_trained)), np.flatnonzero(is_held)
            with suppress(InputError):  # these windows are too few, or all the same
                inner, chosen = self._hold_out(rows), self._choose(rows)
                if not settings.false_alarms:  # which needs every fold's normal windows
                    inner = replace(inner, held=inner.held[:, -1:], trained=inner.trained[:, -1:])
                network = self.train(self._examples(rows, chosen, inner), settings).network
                errors.append(
                    _errors(network, self.examples.X[held][:, chosen], self.examples.y[held])
                )
                held_rows.append(held)
        if not errors:
            raise InputError(
                f"{len(self.rows):,} windows are too few to validate a choice of features. "
                "Record more, or give a shorter --window."
            )
        weights = self.evidence.weights[np.concatenate(held_rows)]
        scores = _rescored(trained.summary.validation, np.vstack(errors), weights)
        if shape.classes and "rare_class" in scores:
            rare = shape.classes.labels.index(scores["rare_class"])
            is_rare = self.examples.y[np.concatenate(held_rows), rare] > 0
            scores |= _alarm_scores(np.vstack(errors)[:, 0], is_rare)
        return replace(trained.summary, validation=scores, validation_rows=len(weights))

    def _sample(self, rows: Ints) -> Ints:
        return np.sort(np.random.default_rng(self.settings.seed).permutation(rows)[:_MAX_ROWS])

    def _choose(self, rows: Ints) -> Bools:
        evidence = self.evidence.take(self._sample(rows))
        return choose_features(evidence, self.costs, self.allowance, self.max_features)

    def _hold_out(self, rows: Ints) -> HoldOut:
        examples = self.examples
        labels = examples.y[rows].argmax(axis=1) * bool(examples.classes)
        groups = None if examples.groups is None else examples.groups[rows]
        starts, length = self.starts[rows], self.window.length
        return of_windows(starts, length, labels, groups, self.settings.time_ordered)

    def _examples(self, rows: Ints, chosen: Bools, hold_out: HoldOut) -> Examples:
        examples, window = self.examples, self.window.with_only(chosen)
        X = examples.X[rows][:, chosen]
        return replace(
            examples,
            X=X,
            y=examples.y[rows],
            inputs=describe_columns(X, window.input_names),
            sample_weight=None if examples.sample_weight is None else examples.sample_weight[rows],
            groups=None if examples.groups is None else examples.groups[rows],
            window=window,
            starts=None,
            hold_out=hold_out,
        )


def _evidence(examples: Examples, settings: Settings) -> Evidence:
    y, weights = examples.y, examples.sample_weight
    weights = np.ones(len(y)) if weights is None else weights / weights.max()
    if not examples.classes:
        y = y / [column.span for column in examples.outputs]
        y = Evidence(examples.X, y, weights, 0).standardised(y)
    elif settings.class_weight == "balanced":
        weights = weights / (y @ (weights @ y))
    return Evidence(examples.X, y, weights, _NEGLIGIBLE[bool(examples.classes)])


def _errors(network: Network, X: Floats, y: Floats) -> Floats:
    """As on the chip: of each output, or 1 for a wrong label or a refusal."""
    nearest = np.clip(X, *accepted_limits(network.inputs))
    if not network.classes:
        return network.scores(nearest) - y
    is_wrong = network.classes.choose(network.sums(nearest)) != y.argmax(axis=1)
    return np.asarray(is_wrong | (nearest != X).any(axis=1), np.float64)[:, None]


def _alarm_scores(is_wrong: Floats, is_rare: Bools) -> Scores:
    """Under --false-alarms."""
    return {
        "flagged": float(is_wrong[~is_rare].mean()) if not is_rare.all() else None,
        "recall": float(1 - is_wrong[is_rare].mean()) if is_rare.any() else None,
    }


def _rescored(scores: Scores, errors: Floats, weights: Floats) -> Scores:
    squares = np.average(np.square(errors), axis=0, weights=weights)
    if "accuracy" in scores:
        return scores | {"accuracy": 1 - squares.item()}
    before = np.square(scores["rmse"])
    growth = np.divide(squares, before, out=np.ones_like(squares), where=before > 0)
    return scores | {
        "rmse": np.sqrt(squares).tolist(),
        "worst_error": np.abs(errors).max(axis=0).tolist(),
        "r2": (1 - growth * (1 - np.array(scores["r2"]))).tolist(),
    }
