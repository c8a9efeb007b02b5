"""Support vector machines and kernel ridge regression, whose kernel is exp(-γ r²)."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.svm import SVC, NuSVC, OneClassSVM

from rbfgen.errors import InputError
from rbfgen.importers.space import Space, dense
from rbfgen.importers.steps import require_fitted
from rbfgen.model import Classes
from rbfgen.model.expansion import Expansion


def from_svm(svm: Any, space: Space) -> Expansion:
    _require_gaussian(svm, space)
    classes = _classes(svm)
    bias = dense(svm.intercept_)
    if isinstance(svm, OneClassSVM):
        bias = np.nextafter(bias, -np.inf)  # a score of exactly 0 is an outlier
    if len(svm.support_):
        # With several classes, dual_coef_ is already in the order of the vote rule.
        vectors, weights = dense(svm.support_vectors_), dense(svm.dual_coef_).T
    else:
        vectors, weights = np.zeros((0, len(space.origin))), np.zeros((0, 1))
    source = space.expansion(vectors, np.sqrt(2 * svm._gamma), weights, bias)
    return replace(source, classes=classes)


def from_kernel_ridge(ridge: Any, space: Space) -> Expansion:
    _require_gaussian(ridge, space)
    gamma = 1 / ridge.n_features_in_ if ridge.gamma is None else float(ridge.gamma)
    return space.expansion(dense(ridge.X_fit_), np.sqrt(2 * gamma), dense(ridge.dual_coef_))


def _require_gaussian(machine: Any, space: Space) -> None:
    if machine.kernel != "rbf":
        kernel = getattr(machine.kernel, "__name__", machine.kernel)
        raise InputError(
            f"cannot import {type(machine).__name__}(kernel={kernel!r}). Fit it with kernel='rbf'."
        )
    require_fitted(machine)
    space.require_width(machine, machine.n_features_in_)


def _classes(svm: Any) -> Classes | None:
    if isinstance(svm, OneClassSVM):
        return Classes("inlier", (-1, 1), "binary", one_class=True)
    if not isinstance(svm, SVC | NuSVC):
        return None
    labels = tuple(svm.classes_)
    _require_every_class(svm)
    if len(labels) == 2:
        return Classes("class", labels, "binary")
    if svm.break_ties:
        raise InputError(
            f"cannot import {type(svm).__name__}(break_ties=True): a network gives a tied vote to "
            "the first class. Set break_ties=False, which needs no new fit."
        )
    return Classes("class", labels, "vote", center_counts=tuple(svm.n_support_))


def _require_every_class(svm: Any) -> None:
    """libsvm leaves out a class whose rows all weigh 0, and the labels after it then shift."""
    labels, weights = svm.classes_.tolist(), svm.class_weight_
    # class_weight="balanced" gives such a class an infinite weight.
    named = [repr(x) for x, weight in zip(labels, weights, strict=True) if not 0 < weight < np.inf]
    if not named and len(svm.n_support_) == len(labels):
        return
    cause = f"the class {', '.join(named)} has zero weight"
    if not named:
        cause = (
            f"one of the classes {', '.join(map(repr, labels))} has zero sample_weight in every "
            f"row. It does not record which, and now mislabels rows and never gives {labels[-1]!r}"
        )
    raise InputError(
        f"cannot import {type(svm).__name__}: {cause}. Fit it without that class's rows."
    )
