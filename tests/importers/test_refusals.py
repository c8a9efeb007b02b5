import re

import numpy as np
import pytest
from scipy.interpolate import Rbf, RBFInterpolator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, DotProduct, Matern
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    PowerTransformer,
    StandardScaler,
)
from sklearn.svm import SVC, SVR

import rbfgen
from rbfgen import CheckFailed, InputError, from_estimator
from tests.importers.sources import (
    PLAIN,
    SIGNS,
    THREE,
    Y,
    calibrated,
    columns,
    process,
    scaled,
    target,
)


def refused(model, words, X=PLAIN):
    with pytest.raises(InputError, match=re.escape(words)):
        from_estimator(model, X)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (SVR(kernel="poly"), "SVR(kernel='poly')"),
        (KernelRidge(), "KernelRidge(kernel='linear')"),
        (SVC(break_ties=True), "SVC(break_ties=True)"),
        (process(2 * Matern()), "kernel Matern"),
        (process(RBF() + DotProduct()), "kernel DotProduct"),
        (process((RBF() + 1) ** 2), "kernel Exponentiation"),
        (scaled(columns((Normalizer(), [0, 1])), SVR()), "step Normalizer"),
        (CalibratedClassifierCV(SVC(), cv=2), "ensemble=False"),
        (calibrated(SVC()), "more than two classes"),
        (scaled(Ridge()), "import Ridge"),
        (scaled(Normalizer(), SVR()), "step Normalizer"),
        (make_pipeline(MinMaxScaler(clip=True), SVR()), "MinMaxScaler(clip=True)"),
        (target(SVR(), PowerTransformer()), "step PowerTransformer"),
        (
            TransformedTargetRegressor(SVR(), func=np.arcsinh, inverse_func=np.sinh),
            "step FunctionTransformer",
        ),
        (GridSearchCV(SVR(), {}, cv=2, refit=False), "GridSearchCV(refit=False)"),
    ],
)
def test_what_has_no_equivalent_is_refused_by_name(model, words):
    refused(model.fit(PLAIN, THREE), words)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (RBFInterpolator(PLAIN, Y, kernel="cubic"), "kernel='cubic'"),
        (RBFInterpolator(PLAIN, Y, neighbors=20), "neighbors=20"),
        (RBFInterpolator(PLAIN, Y, degree=2), "degree=2"),
        (RBFInterpolator(PLAIN, Y * 1j), "complex"),
        (Rbf(*PLAIN.T, Y, function="linear"), "function='linear'"),
        (Rbf(*PLAIN.T, Y, function=lambda r: np.exp(-r)), "function='<lambda>'"),
        (Rbf(*PLAIN.T, Y, norm="minkowski"), "norm='minkowski'"),
        (None, "NoneType"),
        (SVR, "SVR is a class"),
        (make_pipeline("passthrough"), "holds no model"),
    ],
)
def test_other_sources_are_refused_by_name(source, words):
    refused(source, words)


@pytest.mark.parametrize(
    "make",
    [
        SVR,
        GaussianProcessRegressor,
        lambda: rbfgen.RBFRegressor(),
        lambda: scaled(SVC()),
        lambda: GridSearchCV(SVR(), {}),
        lambda: MultiOutputRegressor(SVR()),
        lambda: target(SVR(), StandardScaler()),
        lambda: calibrated(SVC()),
        lambda: FixedThresholdClassifier(SVC()),
    ],
)
def test_an_unfitted_model_is_refused(make):
    refused(make(), "is not fitted")


@pytest.mark.parametrize(
    ("X", "words"),
    [
        (PLAIN[:, :2], "fitted on 3 inputs, but X gives it 2"),
        (PLAIN[0], "shape (3,)"),
        (PLAIN[:0], "not empty"),
        (PLAIN * [1, np.nan, 1], "X[0, 1] is NaN"),
        (PLAIN * 1j, "real numbers"),
        ([["a", "b", "c"]], "real numbers"),
        (np.zeros((2, 1025)), "limit of 1,024"),
    ],
)
@pytest.mark.parametrize("model", [SVR(), scaled(SVR())])
def test_bad_rows_are_refused(model, X, words):
    refused(model.fit(PLAIN, Y), words, X)


def test_clipping_is_accepted_only_where_no_accepted_input_reaches_it():
    scalers = [MinMaxScaler(clip=True)]
    if "clip" in MaxAbsScaler().get_params():
        scalers.append(MaxAbsScaler(clip=True))
    for scaler in scalers:
        model = make_pipeline(scaler, SVR()).fit(PLAIN, Y)
        network = from_estimator(model, PLAIN / 2)
        corners = np.array([column.accepted for column in network.inputs]).T
        np.testing.assert_allclose(network.predict(corners), model.predict(corners))
        refused(model, "clip=True", PLAIN * 0.9)


@pytest.mark.filterwarnings("ignore:.*probability:FutureWarning")
@pytest.mark.parametrize(
    ("model", "words"),
    [
        (calibrated(SVC(), method="isotonic"), "method='isotonic'"),
        (FixedThresholdClassifier(SVC(probability=True)), "SVC(probability=True)"),
        (FixedThresholdClassifier(calibrated(SVC()), threshold=0), "every row one class"),
    ],
)
def test_a_decision_that_is_no_shifted_score_is_refused(model, words):
    refused(model.fit(PLAIN, SIGNS), words)


def test_a_class_of_zero_weight_is_named():
    model = SVC().fit(PLAIN, THREE, sample_weight=1.0 * (THREE != 7))
    refused(model, "one of the classes -1, 7, 300 has zero sample_weight")
    model = SVC().fit(PLAIN, THREE)
    model.class_weight_[1] = 0  # whether such a fit converges depends on the data
    refused(model, "the class 7 has zero weight")


class OffByALittle(SVR):
    def predict(self, X):
        return super().predict(X) + 1e-3 * (X[:, 0] == PLAIN[7, 0])


class ReadsAnotherWayOffTheData(SVR):
    def predict(self, X):
        return super().predict(X * [1, 0, 1])


class Relabelled(SVC):
    def predict(self, X):
        return -super().predict(X)


class Bent(SVC):
    def decision_function(self, X):
        return super().decision_function(X) * np.exp(X[:, 0])


class Rescored(SVC):
    def decision_function(self, X):
        return 1.01 * super().decision_function(X)


@pytest.mark.parametrize(
    ("model", "X", "y", "words"),
    [
        (OffByALittle(), PLAIN, Y, "row 7 of X, its output"),
        (ReadsAnotherWayOffTheData(), PLAIN * [1, 0, 1], Y, "a row near those of X"),
        (FixedThresholdClassifier(Bent()), PLAIN, SIGNS, "its score"),
        (Relabelled(), PLAIN, THREE, "its label"),
        (Rescored(), PLAIN, THREE, "its score"),
    ],
)
def test_a_mismatch_with_the_source_is_refused(model, X, y, words):
    with pytest.raises(CheckFailed, match=words):
        from_estimator(model.fit(X, y), X)
