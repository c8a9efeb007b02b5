"""The walk through pipelines, searches and other wrappers to the kernel model inside."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.interpolate import Rbf, RBFInterpolator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.model_selection._search import BaseSearchCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM

from rbfgen.errors import InputError
from rbfgen.importers import decisions
from rbfgen.importers.gaussian_process import from_gaussian_process
from rbfgen.importers.interpolators import from_interpolator, from_legacy_rbf
from rbfgen.importers.machines import from_kernel_ridge, from_svm
from rbfgen.importers.space import Space
from rbfgen.importers.steps import require_fitted, restore_outputs, stages, transform_inputs
from rbfgen.model import Network
from rbfgen.model.expansion import Expansion, add

THRESHOLDS = (FixedThresholdClassifier, TunedThresholdClassifierCV)
_CONVERTERS = {
    **dict.fromkeys((SVR, NuSVR, SVC, NuSVC, OneClassSVM), from_svm),
    KernelRidge: from_kernel_ridge,
    GaussianProcessRegressor: from_gaussian_process,
    RBFInterpolator: from_interpolator,
    Rbf: from_legacy_rbf,
}


def chain(model: Any) -> list[Any]:
    """The transformers that a model runs, and last its predictor, with searches resolved."""
    steps = list(stages(model))
    if not steps:
        raise InputError(f"cannot import {type(model).__name__}: it holds no model.")
    if not isinstance(last := steps[-1], BaseSearchCV):
        return steps
    require_fitted(last)
    if not hasattr(last, "best_estimator_"):
        raise InputError(f"{type(last).__name__}(refit=False) keeps no model. Fit with refit=True.")
    return steps[:-1] + chain(last.best_estimator_)


def fitted_names(model: Any) -> list[str] | None:
    """The DataFrame columns that a model was fitted on, if it was."""
    first = chain(model)[0]
    if hasattr(first, "feature_names_in_"):
        return list(first.feature_names_in_)
    if isinstance(first, THRESHOLDS):
        return fitted_names(decisions.thresholded_model(first))
    inner = getattr(first, "regressor_", None) or getattr(first, "estimators_", None)
    if isinstance(first, TransformedTargetRegressor | MultiOutputRegressor) and inner is not None:
        return fitted_names(inner[0] if isinstance(inner, list) else inner)
    return None


def convert(model: Any, space: Space) -> Expansion:
    *transformers, predictor = chain(model)
    for step in transformers:
        space = transform_inputs(space, step)

    if isinstance(predictor, TransformedTargetRegressor):
        require_fitted(predictor)
        return restore_outputs(convert(predictor.regressor_, space), predictor.transformer_)
    if isinstance(predictor, MultiOutputRegressor):
        require_fitted(predictor)
        slots = np.eye(len(predictor.estimators_))
        parts = [convert(estimator, space) for estimator in predictor.estimators_]
        if any(part.classes for part in parts):
            raise InputError("MultiOutputRegressor holds classifiers. Import each of them alone.")
        return add([part.mixed(slot[None]) for part, slot in zip(parts, slots, strict=True)])
    if isinstance(predictor, CalibratedClassifierCV):
        return decisions.calibrate(predictor, convert(decisions.calibrated_model(predictor), space))
    if isinstance(predictor, THRESHOLDS):
        inner = decisions.thresholded_model(predictor)
        return decisions.move_threshold(predictor, convert(inner, space))
    return _convert_predictor(predictor, space)


def _convert_predictor(predictor: Any, space: Space) -> Expansion:
    if isinstance(network := getattr(predictor, "network_", None), Network):
        space.require_width(predictor, network.n_inputs)
        return _from_network(network, space)
    for kind, converter in _CONVERTERS.items():
        if isinstance(predictor, kind):
            return converter(predictor, space)
    if isinstance(predictor, type):
        raise InputError(f"{predictor.__name__} is a class. Pass a fitted instance of it.")
    if type(predictor).__module__.startswith("rbfgen.train"):
        require_fitted(predictor)
    known = ", ".join(kind.__name__ for kind in _CONVERTERS)
    raise InputError(
        f"cannot import {type(predictor).__name__}. Use {known}, RBFRegressor or RBFClassifier; "
        "or build the network with Network.from_arrays."
    )


def _from_network(network: Network, space: Space) -> Expansion:
    layer = network.layer
    axes = replace(
        space, matrix=space.matrix @ layer.matrix, origin=layer.transform(space.origin[None])[0]
    )
    source = axes.expansion(
        layer.centers,
        layer.inverse_widths,
        network.weights,
        network.bias,
        linear=network.linear,
        basis=network.basis,
    )
    return replace(source, classes=network.classes, output_names=tuple(network.output_names))
