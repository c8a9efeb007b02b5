"""One fitted example of each source and wrapper, on inputs of unlike size."""

from functools import cache

import numpy as np
from scipy.interpolate import Rbf, RBFInterpolator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import RFE, SelectKBest, VarianceThreshold
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    RandomizedSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM

import rbfgen

_rng = np.random.default_rng(0)
_plain = _rng.uniform(-1.5, 1.5, (400, 3))
_plain[:, 2] += 0.5 * _plain[:, 0]
PLAIN, PLAIN_NEW = np.split(_plain.astype(np.float32).astype(float), [120])
_raw = _plain * [50, 1e-3, 1] + [101325, 0, -3]
RAW, RAW_NEW = np.split(_raw.astype(np.float32).astype(float), [120])

Y = np.sin(2 * PLAIN[:, 0]) + PLAIN[:, 1] * PLAIN[:, 2] + _rng.normal(0, 0.05, len(PLAIN))
Y2 = np.c_[Y, np.cos(PLAIN[:, 1]) + PLAIN[:, 0]]
Y_UNLIKE = Y2 * [1e-3, 1e4] + [0, 5e4]
SIGNS = np.where(Y > 0, "on", "off")
THREE = np.array([300, -1, 7])[np.digitize(Y, [-0.5, 0.5])]
TEN = np.argsort(np.argsort(Y)) * 10 // len(Y)


def scaled(*steps):
    return make_pipeline(StandardScaler(), *steps)


def process(kernel, **options):
    return GaussianProcessRegressor(kernel, alpha=0.1, optimizer=None, **options)


def target(regressor, transformer):
    return TransformedTargetRegressor(regressor, transformer=transformer)


def calibrated(model, **options):
    return CalibratedClassifierCV(model, ensemble=False, cv=2, **options)


def columns(*parts, **options):
    return ColumnTransformer([(f"p{n}", *part) for n, part in enumerate(parts)], **options)


def own(kind=rbfgen.RBFRegressor, **options):
    return kind(4, n_init=1, ridge=0.1, **options)


# Fitted on RAW.
ESTIMATORS = {
    "svr": lambda: (scaled(SVR(C=3)), Y),
    "svr_auto": lambda: (make_pipeline(MinMaxScaler((-2, 3)), SVR(gamma="auto")), Y),
    "svr_no_vectors": lambda: (scaled(SVR(epsilon=100)), Y),
    "nu_svr": lambda: (make_pipeline(RobustScaler(unit_variance=True), NuSVR()), Y),
    "svc_binary": lambda: (scaled(SVC(break_ties=True)), SIGNS),
    "svc_bool": lambda: (scaled(NuSVC(nu=0.3)), Y > 0),
    "svc_three": lambda: (scaled(SVC(decision_function_shape="ovo")), THREE),
    "svc_ten": lambda: (scaled(SVC(C=5)), TEN),
    "nu_svc": lambda: (scaled(PCA(2), NuSVC(nu=0.6, gamma=1)), THREE),
    "one_class": lambda: (scaled(OneClassSVM(nu=0.2)), None),
    "ridge": lambda: (scaled(KernelRidge(kernel="rbf")), Y),
    "ridge_column": lambda: (scaled(KernelRidge(kernel="rbf", gamma=0.7)), Y[:, None]),
    "ridge_two": lambda: (scaled(MaxAbsScaler(), KernelRidge(kernel="rbf", gamma=2)), Y_UNLIKE),
    "gp_default": lambda: (scaled(process(None)), Y),
    "gp_per_input": lambda: (
        process(2 * RBF([60, 1e-3, 2]) + 0.5 + WhiteKernel(0.1), normalize_y=True),
        Y_UNLIKE,
    ),
    "gp_optimised": lambda: (
        scaled(
            GaussianProcessRegressor(ConstantKernel() * RBF([1, 1, 1]) + WhiteKernel(), alpha=1)
        ),
        Y + _rng.normal(0, 1.5, len(Y)),
    ),
    "gp_sum": lambda: (scaled(process((RBF(0.7) + 2) * (RBF([1, 2, 3]) + WhiteKernel()))), Y),
    "gp_power": lambda: (scaled(process((2 * Matern(2, nu=np.inf)) ** 2)), Y),
    "gp_constant": lambda: (process(ConstantKernel() + WhiteKernel()), Y2),
    "no_mean": lambda: (make_pipeline(StandardScaler(with_mean=False), SVR(gamma=0.5)), Y),
    "no_std": lambda: (scaled(StandardScaler(with_std=False), SVR()), Y),
    "robust_off": lambda: (scaled(RobustScaler(with_scaling=False, copy=False), SVR()), Y),
    "pca_whiten": lambda: (scaled(PCA(whiten=True), SVR()), Y),
    "pca_rotation": lambda: (scaled(PCA(), SVR()), Y),
    "pca_per_axis": lambda: (scaled(PCA(), process(RBF([1, 2, 3]))), Y),
    "nested": lambda: (make_pipeline("passthrough", scaled(PCA(2), None), scaled(SVR())), Y),
    "frozen": lambda: (make_pipeline(FrozenEstimator(StandardScaler().fit(RAW)), SVR()), Y),
    "search": lambda: (GridSearchCV(scaled(SVC()), {"svc__C": [1, 9]}, cv=2), THREE),
    "inner_search": lambda: (scaled(RandomizedSearchCV(SVR(), {"C": [2]}, n_iter=1, cv=2)), Y),
    "target": lambda: (target(scaled(SVR()), StandardScaler()), 1e4 * Y),
    "target_identity": lambda: (scaled(TransformedTargetRegressor(SVR())), Y),
    "target_clip": lambda: (scaled(target(SVR(), MinMaxScaler(clip=True))), Y),
    "target_pca": lambda: (target(scaled(KernelRidge(kernel="rbf")), scaled(PCA())), Y_UNLIKE),
    "multi": lambda: (scaled(MultiOutputRegressor(SVR())), Y2),
    "multi_targets": lambda: (
        MultiOutputRegressor(target(scaled(SVR()), RobustScaler())),
        Y_UNLIKE,
    ),
    "multi_widths": lambda: (multi(scaled(SVR(gamma=0.2)), scaled(SVR(gamma=1))), None),
    "multi_scalers": lambda: (multi(scaled(SVR()), make_pipeline(MinMaxScaler(), SVR())), None),
    "multi_projections": lambda: (multi(scaled(SVR()), scaled(PCA(2), SVR())), None),
    "columns": lambda: (
        make_pipeline(
            columns((MinMaxScaler(), [1, 0]), (PCA(), []), remainder="passthrough"), SVR()
        ),
        Y,
    ),
    "columns_nested": lambda: (
        scaled(
            columns((scaled(PCA(1)), slice(2)), ("drop", [2]), transformer_weights={"p0": 3}), SVR()
        ),
        Y,
    ),
    "column_twice": lambda: (
        scaled(columns(("passthrough", [0, 2]), (MinMaxScaler(), [0])), SVR()),
        Y,
    ),
    "selectors": lambda: (
        make_pipeline(VarianceThreshold(1e-3), scaled(SelectKBest(k=1), SVC())),
        THREE,
    ),
    "elimination": lambda: (scaled(RFE(SVR(kernel="linear"), n_features_to_select=2), SVR()), Y),
    "lda": lambda: (make_pipeline(LinearDiscriminantAnalysis(), SVC()), THREE),
    "lda_eigen": lambda: (
        scaled(LinearDiscriminantAnalysis("eigen", n_components=1), SVC()),
        THREE,
    ),
    "calibrated": lambda: (calibrated(scaled(SVC())), SIGNS),
    "calibrated_frozen": lambda: (
        CalibratedClassifierCV(FrozenEstimator(scaled(SVC()).fit(RAW, Y > 0))),
        Y > 0,
    ),
    "threshold": lambda: (scaled(FixedThresholdClassifier(SVC(), threshold=0.4)), SIGNS),
    "threshold_first_class": lambda: (
        FixedThresholdClassifier(scaled(calibrated(SVC())), threshold=0.8, pos_label="off"),
        SIGNS,
    ),
    "threshold_own": lambda: (
        FixedThresholdClassifier(own(rbfgen.RBFClassifier), threshold=0.3),
        Y > 0,
    ),
    "threshold_tuned": lambda: (TunedThresholdClassifierCV(scaled(SVC()), cv=2), SIGNS),
    "own_regressor": lambda: (scaled(PCA(2), own(widths="per_input", linear=True)), Y2),
    "own_projected": lambda: (target(own(projection="pca", n_axes=2), MinMaxScaler()), Y),
    "own_multi": lambda: (MultiOutputRegressor(own(method="classic")), Y2),
    "own_classifier": lambda: (scaled(own(rbfgen.RBFClassifier, widths="per_center")), THREE),
    "own_binary": lambda: (own(rbfgen.RBFClassifier, method="classic"), SIGNS),
}

# Fitted on PLAIN.
INTERPOLATORS = {
    "thin_plate": lambda: RBFInterpolator(PLAIN, Y2, smoothing=1),
    "thin_plate_epsilon": lambda: RBFInterpolator(PLAIN, Y, smoothing=1, epsilon=3),
    "gaussian": lambda: RBFInterpolator(PLAIN, Y, kernel="gaussian", epsilon=1.5, smoothing=0.1),
    "no_tail": lambda: RBFInterpolator(PLAIN, Y, None, 0.1, "inverse_multiquadric", 2, -1),
    "linear_tail": lambda: RBFInterpolator(PLAIN, Y2, None, 0.5, "multiquadric", 2, 1),
    "old_default": lambda: Rbf(*PLAIN.T, Y, smooth=0.5),
    "old_gaussian": lambda: Rbf(*PLAIN.T, Y2, function="gaussian", epsilon=0.3, mode="N-D"),
    "old_inverse": lambda: Rbf(*PLAIN.T, Y, function="inverse", epsilon=0.3),
    "old_thin_plate": lambda: Rbf(*PLAIN.T, Y, function="thin-plate", smooth=-1),
}
NAMES = [*ESTIMATORS, *INTERPOLATORS]


def multi(*estimators):
    """What a MultiOutputRegressor of searches holds when each output picks its own settings."""
    model = MultiOutputRegressor(SVR()).fit(RAW, Y2)
    model.estimators_ = [one.fit(RAW, y) for one, y in zip(estimators, Y2.T, strict=True)]
    return FrozenEstimator(model)


@cache
def example(name):
    """The imported network, rows that the import never saw, and the source's predictions."""
    if name in INTERPOLATORS:
        source = INTERPOLATORS[name]()
        expected = source(*PLAIN_NEW.T) if isinstance(source, Rbf) else source(PLAIN_NEW)
        return rbfgen.from_estimator(source, PLAIN), PLAIN_NEW, expected
    model, y = ESTIMATORS[name]()
    model.fit(RAW, y)
    return rbfgen.from_estimator(model, RAW), RAW_NEW, model.predict(RAW_NEW)
