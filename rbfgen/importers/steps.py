"""The affine transformers that fold into a network's inputs or outputs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    RobustScaler,
    StandardScaler,
)
from sklearn.utils.validation import check_is_fitted

from rbfgen.arrays import Floats
from rbfgen.errors import InputError
from rbfgen.importers.space import Space, dense
from rbfgen.model.expansion import Expansion

_AFFINE = (
    StandardScaler,
    MinMaxScaler,
    RobustScaler,
    MaxAbsScaler,
    PCA,
    LinearDiscriminantAnalysis,
)


def stages(model: Any) -> Iterator[Any]:
    """What a model runs, in order: pipelines opened, and steps that do nothing left out."""
    if isinstance(model, FrozenEstimator):
        yield from stages(model.estimator)
    elif isinstance(model, Pipeline):
        for _, step in model.steps:
            if step is not None:
                yield from stages(step)
    elif isinstance(model, str) and model == "passthrough":
        return
    elif not (isinstance(model, FunctionTransformer) and model.func is model.inverse_func is None):
        yield model


def require_fitted(estimator: Any) -> None:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise InputError(f"{type(estimator).__name__} is not fitted. Call fit first.") from None


def as_fitted(rows: Floats, names: Sequence[str] | None) -> Any:
    """Rows in the form that an estimator was fitted on. A copy, since copy=False writes to it."""
    return rows.copy() if names is None else pd.DataFrame(rows, columns=names, copy=True)


def transform_rows(step: Any, rows: Floats) -> Floats:
    return dense(step.transform(as_fitted(rows, getattr(step, "feature_names_in_", None))))


def transform_inputs(space: Space, step: Any) -> Space:
    if isinstance(step, ColumnTransformer):
        return _transform_columns(space, step)
    matrix = _matrix(step)
    space.require_width(step, len(matrix))
    if getattr(step, "clip", False):
        _require_no_clipping(space, step)
    origin = transform_rows(step, space.origin[None])[0]
    return replace(space, matrix=space.matrix @ matrix, origin=origin)


def _transform_columns(space: Space, step: Any) -> Space:
    require_fitted(step)
    space.require_width(step, step.n_features_in_)
    parts = []
    for name, transformer, _ in step.transformers_:
        outputs = step.output_indices_[name]
        if outputs.start == outputs.stop:  # dropped, or given no column
            continue
        part = space.times(np.eye(step.n_features_in_)[:, step._transformer_to_input_indices[name]])
        for inner in stages(transformer):
            part = transform_inputs(part, inner)
        weight = (step.transformer_weights or {}).get(name, 1.0)
        parts.append(part.times(weight * np.eye(len(part.origin))))
    matrices, origins = [part.matrix for part in parts], [part.origin for part in parts]
    return replace(space, matrix=np.hstack(matrices), origin=np.concatenate(origins))


def restore_outputs(source: Expansion, transformer: Any) -> Expansion:
    """`source`, followed by the transformer's inverse, which never clips."""
    for step in reversed(list(stages(transformer))):
        inverse = dense(np.linalg.pinv(_matrix(step), rcond=0))
        bias = dense(step.inverse_transform(source.bias[None].copy()))[0]
        source = replace(source.mixed(inverse), bias=bias)
    return source


def _matrix(step: Any) -> Floats:
    """The linear part of a step. Its offset is left to the step's own methods."""
    if isinstance(step, SimpleImputer) and pd.isna(step.missing_values) and not step.add_indicator:
        require_fitted(step)  # the C refuses NaN, so all that is left is to drop empty columns
        kept = step.keep_empty_features | ~pd.isna(step.statistics_)
        return np.asarray(np.eye(len(kept))[:, kept])
    if not isinstance(step, (*_AFFINE, SelectorMixin)):
        known = ", ".join(kind.__name__ for kind in _AFFINE)
        raise InputError(
            f"cannot import the step {type(step).__name__}: only {known}, feature selectors, "
            "a SimpleImputer of NaN with no indicator, and a ColumnTransformer of these fold into "
            "a network. Fit without it, or compute it in the firmware and import the steps "
            "after it."
        )
    require_fitted(step)
    if isinstance(step, SelectorMixin):
        return np.asarray(np.eye(len(kept := step.get_support()))[:, kept])
    if isinstance(step, LinearDiscriminantAnalysis):
        return dense(step.scalings_)[:, : step._max_components]
    if isinstance(step, PCA):
        deviations = np.sqrt(step.explained_variance_)
        divisors = np.maximum(deviations, np.finfo(deviations.dtype).eps) if step.whiten else 1
        return np.asarray(dense(step.components_).T / divisors)
    if step.scale_ is None:
        return np.eye(step.n_features_in_)
    return np.diag(dense(step.scale_) ** (1 if isinstance(step, MinMaxScaler) else -1))


def _require_no_clipping(space: Space, step: Any) -> None:
    if isinstance(step, MinMaxScaler):
        least, greatest = step.data_min_, step.data_max_
    else:
        least, greatest = -step.max_abs_, step.max_abs_
    low, high = space.bounds
    if (low < least).any() or (high > greatest).any():
        raise InputError(
            f"cannot import {type(step).__name__}(clip=True): it would clip inputs that the C "
            "accepts. Set clip=False, which needs no new fit, and clamp in the firmware."
        )
