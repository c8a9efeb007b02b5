"""The self-check. An import reads private attributes, so it must prove itself each time."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.interpolate import Rbf, RBFInterpolator
from sklearn.svm import SVC, NuSVC, OneClassSVM

from rbfgen.arrays import Array, Floats
from rbfgen.errors import CheckFailed
from rbfgen.importers.decisions import uses_probability
from rbfgen.importers.steps import as_fitted, transform_rows
from rbfgen.importers.wrappers import THRESHOLDS, chain
from rbfgen.model import Network
from rbfgen.model.sample import Sample

# Shares of an output's range. The looser one is for weights so large that float64 is noisy.
_TOLERANCE = 1e-5
_LOOSEST_TOLERANCE = 1e-3
_ROUNDING = 1e3 * np.finfo(np.float64).eps
_MOVED_ROWS = 128


def check_against_source(
    network: Network, model: Any, sample: Sample, names: Sequence[str] | None
) -> None:
    """Raise CheckFailed unless the network predicts what the model does, on X and around it."""
    rng = np.random.default_rng(0)
    # X alone cannot show what the model does with a column that X holds constant.
    moved = rng.choice(sample.rows, _MOVED_ROWS)
    moved += sample.spans * rng.uniform(-0.25, 0.25, moved.shape) * rng.random((_MOVED_ROWS, 1))
    rows = np.vstack([sample.rows, moved])
    sums = network.sums(rows)
    tolerance = _tolerance(network, sums, moved)

    def require(what: str, agree: Array, ours: Array, theirs: Array) -> None:
        if not agree.all():
            at = tuple(np.argwhere(~agree)[0])
            where = f"row {at[0]} of X" if at[0] < len(sample.rows) else "a row near those of X"
            raise CheckFailed(
                f"the import does not match {type(model).__name__}: for {where}, its {what} is "
                f"{theirs[at]}, and the network's is {ours[at]}. {_likely_fix(network, sums)}"
            )

    def require_close(what: str, ours: Floats, values: Any, limit: Floats | float) -> None:
        theirs = np.asarray(values).reshape(len(rows), -1)
        if theirs.shape != ours.shape:
            raise CheckFailed(
                f"the import does not match {type(model).__name__}: it gives {theirs.shape[1]} "
                f"values a row, and the network {ours.shape[1]}. {_likely_fix(network, sums)}"
            )
        require(what, np.abs(ours - theirs) <= limit, ours, theirs)

    predicted = _predict(model, rows, names)
    classes = network.classes
    if classes is None:
        require_close("output", sums, predicted, tolerance)
        return
    labels = np.array(classes.labels)[classes.choose(sums)]
    on_the_fence = classes.margins(sums) <= 2 * tolerance.max()
    require("label", (labels == predicted) | on_the_fence, labels, predicted)
    # Labels alone would pass a model that is only roughly right.
    if isinstance(chain(model)[-1], SVC | NuSVC | OneClassSVM):
        pairwise = copy.deepcopy(model)
        chain(pairwise)[-1].decision_function_shape = "ovo"
        require_close("score", sums, pairwise.decision_function(as_fitted(rows, names)), tolerance)
    elif isinstance(last := chain(model)[-1], THRESHOLDS):
        # The threshold has shifted the sums, but they must still put the rows in the same order.
        respond = model.predict_proba if uses_probability(last) else model.decision_function
        response = respond(as_fitted(rows, names)).reshape(len(rows), -1)[:, -1]
        order = np.lexsort([sums[:, 0], response])
        rising = np.maximum.accumulate(sums[order])[np.argsort(order)]
        require_close("score", sums, rising, tolerance)
    elif classes.probabilities and hasattr(model, "predict_proba"):
        expected = model.predict_proba(as_fitted(rows, names))
        require_close("probability", network.predict_proba(rows), expected, _TOLERANCE)


def _predict(model: Any, rows: Floats, names: Sequence[str] | None) -> Array:
    *transformers, predictor = chain(model)
    if not isinstance(predictor, RBFInterpolator | Rbf):
        return np.asarray(model.predict(as_fitted(rows, names)))
    for step in transformers:  # a Pipeline cannot call an interpolator, which has no predict
        rows = transform_rows(step, rows)
    return np.asarray(predictor(*rows.T) if isinstance(predictor, Rbf) else predictor(rows))


def _tolerance(network: Network, sums: Floats, rows: Floats) -> Floats:
    """The error allowed in each sum."""
    spans = np.ptp(sums, axis=0)
    terms = (np.abs(network.activations(rows)) @ np.abs(network.dense_weights)).max(axis=0)
    share = np.clip(_ROUNDING * terms, _TOLERANCE * spans, _LOOSEST_TOLERANCE * spans)
    return np.asarray(share + _ROUNDING * np.abs(sums).max(axis=0))


def _likely_fix(network: Network, sums: Floats) -> str:
    largest = np.abs(network.weights).max(initial=0)
    if _ROUNDING * largest > _TOLERANCE * np.ptp(sums, axis=0).min() > 0:
        return (
            f"Its weights reach {largest:.1e} and cancel, so even float64 cannot repeat it. "
            "Fit it with more regularisation (alpha, smoothing) or a narrower kernel."
        )
    return (
        "A subclass, a setting changed after fitting or inputs far from 0 with no scaler can "
        "cause this. Fit the plain estimator again, behind a StandardScaler."
    )
