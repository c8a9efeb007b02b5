import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.interpolate import RBFInterpolator
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.gaussian_process.kernels import RBF
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.svm import SVC, SVR, OneClassSVM

import rbfgen
from rbfgen import InputError, from_estimator
from tests.importers.sources import (
    NAMES,
    PLAIN,
    PLAIN_NEW,
    RAW,
    RAW_NEW,
    SIGNS,
    TEN,
    THREE,
    Y2,
    Y,
    calibrated,
    columns,
    example,
    process,
    scaled,
    target,
)

COLUMNS = ["pressure", "strain", "angle"]


def assert_same(predicted, expected):
    expected = expected.reshape(predicted.shape)
    if expected.dtype.kind == "f":
        assert (np.abs(predicted - expected) <= 1e-8 * np.abs(expected).max(axis=0)).all()
    else:
        assert predicted.dtype.kind == expected.dtype.kind
        assert predicted.tolist() == expected.tolist()


@pytest.mark.parametrize("name", NAMES)
def test_the_saved_network_predicts_like_its_source_on_new_rows(name, tmp_path):
    network, rows, expected = example(name)
    network.save(tmp_path / "model.json")
    loaded = rbfgen.load(tmp_path / "model.json")
    assert_same(loaded.predict(rows), expected)
    if loaded.detects_anomalies:
        assert_same(np.where(loaded.novelty(rows) > 1, -1, 1), expected)
    else:
        assert (loaded.novelty(rows) > 1).mean() < 0.05


STEPS = [StandardScaler(), MinMaxScaler(), RobustScaler(), MaxAbsScaler(), PCA(), PCA(0.8), None]


@given(
    st.lists(st.sampled_from([*STEPS, PCA(whiten=True)]), max_size=3),
    st.lists(st.sampled_from(["multi", "target", "search", "pipeline"]), max_size=3, unique=True),
)
def test_any_nesting_of_steps_and_wrappers(steps, wrappers):
    wrap = {
        "multi": MultiOutputRegressor,
        "target": lambda inner: target(inner, MinMaxScaler()),
        "search": lambda inner: GridSearchCV(inner, {}, cv=2),
        "pipeline": scaled,
    }
    model = make_pipeline(*[step and clone(step) for step in steps], SVR())
    for wrapper in wrappers:
        model = wrap[wrapper](model)
    model.fit(PLAIN, Y2 if "multi" in wrappers else Y)
    assert_same(from_estimator(model, PLAIN).predict(PLAIN_NEW), model.predict(PLAIN_NEW))


@pytest.mark.parametrize(
    ("name", "layout", "projected"),
    [
        ("svr", "shared", False),
        ("gp_per_input", "shared", False),
        ("pca_rotation", "shared", False),
        ("pca_per_axis", "shared", True),
        ("multi_targets", "shared", False),
        ("multi_widths", "per_center", False),
        ("multi_scalers", "per_input", False),
    ],
)
def test_the_narrowest_layout_is_kept(name, layout, projected):
    layer = example(name)[0].layer
    assert (layer.width_layout, layer.projection is not None) == (layout, projected)


def test_outputs_share_their_common_support_vectors():
    model = MultiOutputRegressor(scaled(SVR())).fit(RAW, Y2)
    supports = [set(pipeline[-1].support_) for pipeline in model.estimators_]
    assert supports[0] & supports[1]
    assert from_estimator(model, RAW).n_centers == len(supports[0] | supports[1])


def test_ten_classes_keep_nine_weights_a_vector_and_tie_like_the_source():
    network, rows, expected = example("svc_ten")
    assert (network.head, network.weights.shape[1]) == ("vote", 9)
    votes = np.sort(network.scores(rows), axis=1)
    tied = votes[:, -1] == votes[:, -2]
    assert tied.any()
    assert_same(network.predict(rows[tied]), expected[tied])


def test_a_one_class_score_of_zero_is_an_outlier():
    row = np.ones((1, 2))
    model = OneClassSVM(gamma=1).fit(row)
    assert model.decision_function(row) == 0
    assert_same(from_estimator(model, row).predict(row), model.predict(row))


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (SVR(), Y),
        (SVC(), TEN),
        (SVC(), Y > 0),
        (OneClassSVM(), None),
        (KernelRidge(kernel="rbf"), Y2),
        (make_pipeline(MaxAbsScaler(), StandardScaler(with_mean=False), PCA(2), SVR()), Y),
    ],
)
def test_sparse_training(model, y):
    X = sparse.csr_matrix(np.maximum(PLAIN, 0))
    model.fit(X, y)
    assert_same(from_estimator(model, X).predict(PLAIN_NEW), model.predict(PLAIN_NEW))


@pytest.mark.parametrize("last", [SVR(), KernelRidge(kernel="rbf"), process(RBF())])
def test_float32_training(last):
    model = scaled(PCA(whiten=True), MinMaxScaler(), last).fit(RAW.astype(np.float32), Y)
    network = from_estimator(model, RAW.astype(np.float32))
    np.testing.assert_allclose(network.predict(RAW_NEW), model.predict(RAW_NEW), atol=1e-5)


@pytest.mark.filterwarnings("ignore:Skipping features")
def test_an_imputer_passes_numbers_and_drops_a_column_that_was_empty():
    gaps = RAW.copy()
    gaps[::7, 0] = gaps[:, 1] = np.nan
    model = make_pipeline(SimpleImputer(), StandardScaler(), SVR()).fit(gaps, Y)
    assert_same(from_estimator(model, RAW).predict(RAW_NEW), model.predict(RAW_NEW))


def test_an_interpolator_may_end_a_pipeline():
    scaler = StandardScaler().fit(RAW)
    spline = RBFInterpolator(scaler.transform(RAW), Y)
    network = from_estimator(make_pipeline(scaler, spline), RAW)
    assert_same(network.predict(RAW_NEW), spline(scaler.transform(RAW_NEW)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "model",
    [
        make_pipeline("passthrough", scaled(PCA(2), SVR())),
        scaled(PCA(2), SVR()).set_output(transform="pandas"),
        target(GridSearchCV(scaled(SVR()), {}, cv=2), StandardScaler()),
    ],
)
def test_the_fitted_column_names_pick_and_order_those_of_X(model):
    frame = pd.DataFrame(RAW, columns=COLUMNS)
    model.fit(frame, Y)
    for X in (frame, RAW, frame[COLUMNS[::-1]].assign(note="spare")):
        network = from_estimator(model, X, output_names=["flow"])
        assert (network.input_names, network.output_names) == (COLUMNS, ["flow"])
        assert_same(network.predict(RAW), model.predict(frame))
    with pytest.raises(InputError, match="lacks the input columns strain"):
        from_estimator(model, frame.drop(columns="strain"))


@pytest.mark.filterwarnings("error")
def test_a_model_fitted_on_an_array_takes_the_names_of_X():
    model = scaled(SVC()).fit(RAW, THREE)
    network = from_estimator(model, pd.DataFrame(RAW, columns=COLUMNS), output_names=["state"])
    assert (network.input_names, network.output_names) == (COLUMNS, ["state"])
    assert [(c.low, c.high) for c in network.inputs] == [(x.min(), x.max()) for x in RAW.T]


@pytest.mark.parametrize("constant_in_training", [False, True])
def test_a_constant_column_that_the_source_reads_stays_in_use(constant_in_training):
    held = PLAIN * [1, 0, 1] + [0, 0.5, 0]
    model = scaled(SVR()).fit(held if constant_in_training else PLAIN, Y)
    assert_same(from_estimator(model, held).predict(PLAIN_NEW), model.predict(PLAIN_NEW))


def test_an_input_that_the_source_ignores_is_unused():
    network = from_estimator(process(RBF([1, np.inf, 1])).fit(PLAIN, Y), PLAIN)
    assert network.layer.used_inputs.tolist() == [True, False, True]
    assert network.layer.width_layout == "shared"


def test_neither_the_model_nor_X_is_changed():
    model = make_pipeline(StandardScaler(copy=False), SVC()).fit(RAW.copy(), THREE)
    X = RAW.copy()
    from_estimator(model, X)
    assert np.array_equal(X, RAW)
    assert model[-1].decision_function_shape == "ovr"


@pytest.mark.parametrize("method", ["sigmoid", "temperature"])
def test_calibrated_probabilities_are_imported(method):
    if method not in CalibratedClassifierCV._parameter_constraints["method"][0].options:
        pytest.skip("this scikit-learn lacks the method")
    model = scaled(calibrated(SVC(), method=method)).fit(RAW, SIGNS)
    network = from_estimator(model, RAW)
    assert_same(network.predict_proba(RAW_NEW), model.predict_proba(RAW_NEW))
    assert_same(network.predict(RAW_NEW), model.predict(RAW_NEW))


def test_columns_by_name_with_dropped_text_under_an_unfitted_threshold():
    frame = pd.DataFrame(RAW, columns=COLUMNS).assign(day=pd.Timestamp("2024-03-01"))
    frame.insert(0, "rig", "north")
    steps = columns(("passthrough", ["angle"]), (StandardScaler(), ["pressure"]))
    model = FixedThresholdClassifier(make_pipeline(steps, SVC()).fit(frame, SIGNS), threshold=-0.5)
    network = from_estimator(model, frame)
    assert network.input_names == COLUMNS
    assert network.layer.used_inputs.tolist() == [True, False, True]
    assert_same(network.predict(RAW), model.predict(frame).astype(str))
