"""Wrappers that calibrate a two-class model's score, or move its threshold."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.model_selection import TunedThresholdClassifierCV

from rbfgen.errors import InputError
from rbfgen.importers.steps import require_fitted
from rbfgen.model.expansion import Expansion


def calibrated_model(wrapper: Any) -> Any:
    require_fitted(wrapper)
    if (count := len(wrapper.calibrated_classifiers_)) > 1:
        raise InputError(
            f"cannot import a CalibratedClassifierCV that averages {count} models. "
            "Fit it with ensemble=False."
        )
    return wrapper.calibrated_classifiers_[0].estimator


def calibrate(wrapper: Any, source: Expansion) -> Expansion:
    """A network's probability is expit(2 * sum), so the calibration folds into its weights."""
    if not source.classes or source.classes.rule != "binary":
        raise InputError(
            "cannot import a CalibratedClassifierCV with more than two classes: a network cannot "
            "repeat its curve for each class. Import model.calibrated_classifiers_[0].estimator, "
            "whose labels may differ near a boundary, or train an RBFClassifier for probabilities."
        )
    fitted = wrapper.calibrated_classifiers_[0]
    curve = fitted.calibrators[0]
    if fitted.method == "sigmoid":
        gain, offset = -curve.a_ / 2, -curve.b_ / 2
    elif fitted.method == "temperature":
        gain, offset = curve.beta_, 0.0
    else:
        raise InputError(
            f"cannot import CalibratedClassifierCV(method={fitted.method!r}). "
            "Fit it with method='sigmoid'."
        )
    # Under method="temperature", the model inside was given numbers in place of text labels.
    classes = replace(source.classes, labels=tuple(wrapper.classes_), probabilities=True)
    scaled = source.mixed(np.array([[float(gain)]]))
    return replace(scaled, bias=scaled.bias + offset, classes=classes)


def thresholded_model(wrapper: Any) -> Any:
    """FixedThresholdClassifier needs no fit of its own around a model that is fitted."""
    if isinstance(wrapper, TunedThresholdClassifierCV):
        require_fitted(wrapper)
    return getattr(wrapper, "estimator_", wrapper.estimator)


def uses_probability(wrapper: Any) -> bool:
    has_probability = hasattr(thresholded_model(wrapper), "predict_proba")
    return has_probability and wrapper.response_method != "decision_function"


def move_threshold(wrapper: Any, source: Expansion) -> Expansion:
    """The threshold moves into the bias. The sum then no longer gives a probability."""
    name = type(wrapper).__name__
    if not source.classes or source.classes.rule != "binary":
        raise InputError(f"{name} needs a classifier of two classes.")
    if isinstance(wrapper, TunedThresholdClassifierCV):
        threshold, positive = wrapper.best_threshold_, wrapper._curve_scorer._get_pos_label()
    else:
        threshold, positive = wrapper.threshold, wrapper.pos_label
    if uses_probability(wrapper) and not source.classes.probabilities:
        raise InputError(
            f"cannot import {name} on the probabilities of SVC(probability=True). "
            "Fit it around CalibratedClassifierCV(SVC(), ensemble=False)."
        )
    if threshold == "auto":
        threshold = 0.0
    elif uses_probability(wrapper):
        threshold = logit(threshold) / 2
    if not np.isfinite(threshold):
        raise InputError(f"the threshold of {name} gives every row one class. Choose another.")
    sign = -1 if positive is not None and positive == source.classes.labels[0] else 1
    classes = replace(source.classes, probabilities=False)
    return replace(source, bias=source.bias - sign * threshold, classes=classes)
