"""Clean curves and maps are fitted to their noise, and refitted from few points."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

import rbfgen
from rbfgen import RBFClassifier, RBFRegressor
from tests.support import rbfgen_cli


def bridge(pressure, celsius, gain=1.0, offset=0.0):
    """The counts of a pressure sensor."""
    share, warmth = pressure / 300, (celsius - 25) / 60
    span = share * gain * (1 - 0.06 * warmth + 0.004 * warmth**2) - 0.02 * share**2
    return 4e5 + 3e6 * (span + offset + 0.01 * warmth)


def bench(n_pressures, n_temperatures, noise=0.0, **unit):
    grid = product(np.linspace(0, 300, n_pressures), np.linspace(-20, 85, n_temperatures))
    pressure, celsius = np.array(list(grid)).T
    counts = bridge(pressure, celsius, **unit)
    counts += np.random.default_rng(n_pressures).normal(0, noise, len(counts))
    return np.c_[counts, celsius], pressure


@settings(max_examples=6)
@given(st.integers(0, 1000), st.sampled_from([0, 1e-4]))
def test_a_dense_curve_is_fitted_to_its_noise_on_any_seed(seed, noise):
    rng = np.random.default_rng(seed)
    x, between = np.linspace(0, 3, 500), rng.uniform(0, 3, 500)
    curve = CubicSpline(np.linspace(0, 3, 5), rng.normal(size=5))
    y = curve(x) / curve(x).std() + rng.normal(0, noise, 500)
    predicted = RBFRegressor(random_state=seed).fit(x[:, None], y).predict(between[:, None])
    assert np.sqrt(np.mean((predicted - curve(between) / curve(x).std()) ** 2)) < 1e-4


@settings(max_examples=8)
@given(st.integers(0, 1000), st.integers(3, 8))
def test_a_handful_of_points_is_passed_through_without_swinging(seed, count):
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(0.3, 1, count).cumsum(), rng.lognormal(0, 1.5, count).cumsum()
    model = RBFRegressor().fit(x[:, None], y)
    assert np.abs(model.predict(x[:, None]) - y).max() < 1e-3 * np.ptp(y)
    curve = model.predict(np.linspace(x[0], x[-1], 300)[:, None])
    assert (np.maximum.accumulate(curve) - curve).max() < 5e-3 * np.ptp(y)


@pytest.mark.parametrize("n_temperatures", [3, 5])
def test_a_coarse_grid_does_no_worse_than_a_polynomial(n_temperatures):
    (X, y), (new, truth) = bench(5, n_temperatures, noise=60), bench(17, 13)

    def terms(rows):
        u, v = ((rows - X.mean(axis=0)) / X.std(axis=0)).T
        powers = [(i, j) for i in range(4) for j in range(min(4 - i, n_temperatures))]
        return np.column_stack([u**i * v**j for i, j in powers])

    rival = np.abs(terms(new) @ np.linalg.lstsq(terms(X), y)[0] - truth).max()
    assert np.abs(RBFRegressor().fit(X, y).predict(new) - truth).max() < 1.3 * rival


def test_an_input_that_does_not_matter_is_dropped_from_a_clean_table():
    X = np.random.default_rng(0).random((120, 3))
    network = RBFRegressor().fit(X, X[:, 0] ** 2 + X[:, 0] * X[:, 2]).network_
    assert network.layer.used_inputs.tolist() == [True, False, True]


def test_a_unit_is_refitted_from_few_points_in_the_golden_shape(tmp_path):
    for name, (X, y) in {
        "golden": bench(15, 9, noise=60),
        "unit": bench(4, 4, noise=60, gain=1.04, offset=-0.01),
    }.items():
        table = pd.DataFrame({"counts": X[:, 0], "temp (degC)": X[:, 1], "p (kPa)": y})
        table.iloc[:, :: -1 if name == "unit" else 1].to_csv(tmp_path / f"{name}.csv", index=False)
    golden, unit = tmp_path / "golden.json", tmp_path / "unit.json"
    assert not rbfgen_cli("train", tmp_path / "golden.csv", "-o", golden).exit_code
    assert not rbfgen_cli("train", tmp_path / "unit.csv", "--from", golden, "-o", unit).exit_code
    before, after = rbfgen.load(golden), rbfgen.load(unit)
    assert after.layer.inverse_widths.shape == before.layer.inverse_widths.shape
    new, truth = bench(17, 13, gain=1.04, offset=-0.01)
    assert (
        np.abs(after.predict(new) - truth).max() < 0.05 < np.abs(before.predict(new) - truth).max()
    )
    assert rbfgen_cli("train", tmp_path / "unit.csv", "--from", golden, "-o", golden).exit_code == 2


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"n_centers": 3}, "n_centers does not go with from_model"),
        ({"linear": True}, "linear does not go with from_model"),
        ({"curves": False}, "curves=False does not go with from_model"),
        ({"n_init": 2}, "n_init does not go with from_model"),
    ],
)
def test_a_refit_refuses_what_it_would_ignore(options, words):
    X = np.linspace(0, 1, 20)[:, None]
    golden = rbfgen.Network.from_arrays([[0.5]], 0.3, [1.0], X=X)
    with pytest.raises(rbfgen.InputError, match=words):
        RBFRegressor(from_model=golden, **options).fit(X, golden.predict(X))


def test_a_refit_refuses_another_task(tmp_path):
    X, golden = np.linspace(0, 1, 20)[:, None], tmp_path / "golden.json"
    rbfgen.Network.from_arrays([[0.5]], 0.3, [1.0], X=X).save(golden)
    pd.DataFrame({"x0": X[:, 0], "y0": X[:, 0] ** 2}).to_csv(tmp_path / "unit.csv", index=False)
    options = ["--from", golden, "--task", "classification", "-o", tmp_path / "unit.json"]
    result = rbfgen_cli("train", tmp_path / "unit.csv", *options)
    assert result.exit_code == 2 and "--from takes its columns" in result.stderr


def test_a_classifier_is_refitted_to_a_moved_boundary():
    X = np.random.default_rng(0).normal(size=(400, 2))
    golden = RBFClassifier(4).fit(X, np.digitize(X[:, 0], [-0.5, 0.5])).network_
    moved = np.digitize(X[:, 0], [-0.1, 0.9])
    refitted = RBFClassifier(from_model=golden).fit(X[:100], moved[:100])
    assert np.array_equal(refitted.network_.layer.centers, golden.layer.centers)
    assert refitted.score(X, moved) > 0.9 > np.mean(golden.predict(X) == moved)
