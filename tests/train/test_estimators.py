import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import estimator_checks_generator

import rbfgen
from rbfgen import InputError, RBFClassifier, RBFRegressor

CLASSIC = {"method": "classic", "ridge": 1e-8}


# Small fixed shapes keep the many fits quick; the search has its own tests.
SMALL = {"n_centers": 2, "widths": "shared", "drop_inputs": False, "ridge": 0.01}
ESTIMATORS = (
    RBFRegressor(**SMALL),
    RBFClassifier(**SMALL),
    RBFClassifier(6, sigma="median", n_init=1, **CLASSIC),
)


@pytest.mark.parametrize(
    ("estimator", "check"),
    [
        pytest.param(fresh, check, id=f"{number}-{check.func.__name__}")
        for number, estimator in enumerate(ESTIMATORS)
        for fresh, check in estimator_checks_generator(estimator)
        # It skips itself unless SciPy was started in its experimental array API mode.
        if check.func.__name__ != "check_array_api_input"
    ],
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_known_result_on_iris():
    X, y = load_iris(return_X_y=True)
    X, test_X, y, test_y = train_test_split(scale(X), y, test_size=0.3, random_state=42, stratify=y)
    models = (RBFClassifier(10, sigma=1.0, n_init=10, random_state=n, **CLASSIC) for n in range(20))
    assert np.median([model.fit(X, y).score(test_X, test_y) for model in models]) >= 0.95


def test_known_result_on_a_noisy_sine():
    x = np.linspace(0, 2 * np.pi, 200)
    y = np.sin(x) + np.random.default_rng(42).normal(0, 0.1, 200)
    X, test_X, y, test_y = train_test_split(x[:, None], y, test_size=0.3, random_state=42)
    model = RBFRegressor(8, sigma=0.5, standardize=False, **CLASSIC).fit(X, y)
    assert np.mean((model.predict(test_X) - test_y) ** 2) <= 0.03
    layer = model.network_.layer
    assert layer.scale * layer.inverse_widths == pytest.approx(1 / 0.5)


def test_the_same_seed_gives_the_same_file_on_any_number_of_threads(tmp_path):
    script = """
import sys, numpy as np, rbfgen
X = np.random.default_rng(0).normal(size=(2500, 3))
for n, options in enumerate([{"n_centers": 60, "method": "classic"}, {"n_centers": 2}]):
    model = rbfgen.RBFRegressor(n_init=1, random_state=7, **options).fit(X, np.sin(X).sum(axis=1))
    model.network_.save(f"{sys.argv[1]}{n}")
"""
    for threads in ("1", "4"):
        limits = {"OMP_NUM_THREADS": threads, "OPENBLAS_NUM_THREADS": threads}
        command = [sys.executable, "-c", script, tmp_path / threads]
        subprocess.run(command, env=os.environ | limits, check=True)
    for n in range(2):
        assert (tmp_path / f"1{n}").read_bytes() == (tmp_path / f"4{n}").read_bytes()


def test_workers_do_not_change_the_result_but_the_seed_does():
    X = np.random.default_rng(0).normal(size=(80, 2))
    alone, shared, reseeded = (
        RBFRegressor(3, widths="shared", **options).fit(X, np.sin(X).sum(axis=1)).network_
        for options in ({}, {"n_jobs": 2}, {"random_state": 1})
    )
    assert alone.fingerprint == shared.fingerprint != reseeded.fingerprint


@settings(max_examples=10)
@given(
    method=st.sampled_from(["classic", "refined"]),
    init=st.sampled_from(["kmeans", "random", "grow"]),
    distinct=st.integers(2, 6),
    classify=st.booleans(),
)
def test_repeats_constants_and_too_many_centres(method, init, distinct, classify):
    x = np.tile(np.arange(distinct), 3)
    X, y = np.column_stack([np.full(len(x), 9.0), x]), x % 2
    kind = RBFClassifier if classify else RBFRegressor
    model = kind(50, method=method, init=init, ridge=1e-6, n_init=1).fit(X, y)
    assert model.network_.n_centers == distinct
    assert model.network_.layer.used_inputs.tolist() == [False, True]
    assert f"only {distinct} distinct" in model.summary_.diagnoses[0]
    assert np.isfinite(model.network_.sums(X)).all()


@pytest.mark.parametrize("rule", ["median", "mean", "neighbors"])
def test_width_rules(rule):
    X = np.array([[0.0], [1], [3], [10]])
    model = RBFRegressor(4, sigma=rule, standardize=False, **CLASSIC).fit(X, [1, 0, 2, 1])
    layer = model.network_.layer
    expected = {"median": 5, "mean": 32 / 6, "neighbors": np.sqrt([5, 2.5, 6.5, 65])}[rule]
    assert 1 / (layer.scale * layer.inverse_widths[:, 0]) == pytest.approx(expected)


@pytest.mark.parametrize("method", ["classic", "refined"])
def test_units_do_not_matter(method):
    z = np.random.default_rng(0).uniform(-1, 1, (150, 2))
    X, y = z * [50, 1e-3] + [101325, 0], np.sin(2 * z) * [1e-3, 1e4]
    model = RBFRegressor(16, method=method, n_init=1, precision="float32").fit(X, y)
    assert (np.std(model.predict(X) - y, axis=0) < 0.05 * y.std(axis=0)).all()


def test_names_and_labels_reach_the_saved_network(tmp_path):
    X = pd.DataFrame({"a": np.arange(30.0), "b": np.arange(30.0) % 7})
    y = pd.Series(np.repeat(['z"', "*/", "é"], 10), name="state")
    model = RBFClassifier(3, widths="shared").fit(X, y)
    model.network_.save(tmp_path / "model.json")
    network = rbfgen.load(tmp_path / "model.json")
    assert (network.input_names, network.output_names) == (["a", "b"], ["state"])
    assert network.predict(X).tolist() == y.tolist()
    assert network.novelty([[200.0, 3]]) > 1


def test_classic_probabilities_are_calibrated():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (2000, 1))
    chance = 1 / (1 + np.exp(-2 * X[:, 0]))
    model = RBFClassifier(6, method="classic", n_init=1).fit(X, rng.random(2000) < chance)
    assert np.abs(model.predict_proba(X)[:, 1] - chance).mean() < 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_centers": 0}, "whole number"),
        ({"n_centers": 2.5}, "whole number"),
        ({"n_centers": 10**9}, "5,000"),
        ({"sigma": -1}, "positive"),
        ({"sigma": float("nan")}, "positive"),
        ({"ridge": "big"}, "0 or more"),
        ({"basis": "cubic"}, "thin_plate"),
        ({"method": "classic", "widths": "per_input"}, "refined"),
        ({"basis": "thin_plate", "precision": "q15"}, "gaussian"),
        ({"n_axes": 2}, "projection"),
        ({"projection": "pca", "n_axes": 4}, "only 3 inputs"),
        ({"max_cycles": 1000}, "needs a target"),
        ({"max_cycles": 1000, "target": "cortex-m7"}, "no timing model"),
        ({"max_flash": 1000, "target": "host"}, "no flash"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(InputError, match=message):
        RBFRegressor(**options).fit(np.eye(3), [1, 2, 3])


def test_hopeless_tables_are_refused():
    with pytest.raises(InputError, match="every input is constant"):
        RBFRegressor().fit(np.ones((5, 2)), np.arange(5))
    with pytest.raises(InputError, match="one class"):
        RBFClassifier().fit(np.eye(3), ["a"] * 3)
    with pytest.raises(InputError, match="not negative"):
        RBFRegressor().fit(np.eye(3), [1, 2, 3], sample_weight=[1, -1, 1])


def test_partial_fit_follows_a_drift_and_widens_the_ranges():
    X = np.random.default_rng(0).uniform(-1, 1, (300, 1))
    y = np.sin(3 * X[:, 0])
    model = RBFRegressor(6).partial_fit(X, y)
    centers = model.network_.layer.centers
    model.partial_fit(X, y + 2)
    assert np.abs(model.predict(X) - (y + 2)).mean() < 0.05
    assert np.array_equal(model.network_.layer.centers, centers)
    assert model.network_.outputs[0].high == y.max() + 2


@pytest.mark.parametrize("n_classes", [2, 3])
def test_partial_fit_follows_classes_that_change_places(n_classes):
    X = np.random.default_rng(0).uniform(0, n_classes, (600, 1))
    names = np.array(["a", "b", "longer"])[:n_classes]
    before, after = names[X[:, 0].astype(int)], names[::-1][X[:, 0].astype(int)]
    model = RBFClassifier(4).partial_fit(X, before)
    assert model.score(X, after) < 0.4
    assert model.partial_fit(X, after).partial_fit(X, after).score(X, after) > 0.9


def test_partial_fit_keeps_room_for_a_class_that_comes_later():
    X = np.linspace(0, 2, 60)[:, None]
    y = np.where(X[:, 0] > 1, "b", "a")
    model = RBFClassifier(2).partial_fit(X, y, classes=["a", "b", "later"])
    assert model.classes_.tolist() == ["a", "b", "later"]
    assert model.score(X, y) > 0.9
    with pytest.raises(InputError, match="label z is not among"):
        model.partial_fit(X[:1], ["z"], classes=["a", "b", "later"])
