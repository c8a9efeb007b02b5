import numpy as np
import pytest

from rbfgen import RBFClassifier, RBFRegressor
from rbfgen.emit import ExportOptions, generate

# Past this many rows one fold serves, which makes a search five times quicker.
MANY = 6000


def uniform(n_rows, n_inputs, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (n_rows, n_inputs))


def noise(n_rows, size):
    return np.random.default_rng(9).normal(0, size, n_rows)


def diagnoses(model):
    return " ".join(model.summary_.diagnoses)


def test_defaults_find_the_few_centres_and_inputs_that_made_the_data():
    def truth(X):
        return sum(np.exp(-8 * ((X[:, :2] - place) ** 2).sum(axis=1)) for place in (-0.5, 0.5))

    X, test_X = uniform(MANY, 6), uniform(500, 6, seed=1)
    model = RBFRegressor().fit(X, truth(X) + noise(MANY, 0.05))
    assert model.network_.n_centers <= 4
    assert model.summary_.dropped_inputs == ("x2", "x3", "x4", "x5")
    assert np.std(model.predict(test_X) - truth(test_X)) < 0.01
    assert model.summary_.validation["rmse"] == pytest.approx([0.05], rel=0.1)
    assert not model.summary_.diagnoses


def test_a_small_table_of_noise_is_not_fitted():
    model = RBFRegressor().fit(uniform(40, 4), noise(40, 1))
    assert model.network_.n_centers <= 3
    assert model.predict(uniform(500, 4, seed=1)).std() < 0.35
    assert "Nothing was learned" in diagnoses(model)


def test_widths_per_input_are_chosen_where_they_pay():
    X = uniform(MANY, 2)
    y = np.exp(-20 * X[:, 0] ** 2) + np.exp(-20 * X[:, 1] ** 2) + noise(MANY, 0.05)
    assert RBFRegressor(2).fit(X, y).network_.layer.width_layout == "per_input"


def test_fine_ripples_are_found():
    X = uniform(MANY, 1)
    model = RBFRegressor(32, widths="shared").fit(X, np.sin(30 * X[:, 0]) + noise(MANY, 0.05))
    assert model.summary_.validation["r2"][0] > 0.98


def test_a_model_is_held_back_for_q15_only_if_that_is_asked_for():
    X = np.exp(1.5 * np.random.default_rng(0).normal(size=(MANY, 1)))
    y = np.log(X[:, 0]) + noise(MANY, 0.1)

    def bound(**options):
        model = RBFRegressor(6, widths="per_center", curves=False, **options).fit(X, y)
        generated = generate(model.network_, ExportOptions("cortex-m0", "q15", tolerance=1))
        return model, generated.accuracy.figure, generated.program.bound[0] / np.ptp(y)

    model, error, guaranteed = bound(precision="q15")
    assert error <= 0.005 and guaranteed <= 0.02
    assert model.score(X, y) > 0.85
    free, _, guaranteed = bound()
    assert guaranteed > 0.02 and free.score(X, y) > model.score(X, y)


@pytest.mark.parametrize("method", ["classic", "refined"])
@pytest.mark.parametrize("basis", ["multiquadric", "inverse_multiquadric", "thin_plate"])
def test_other_bases_fit_and_export(basis, method):
    X = uniform(100, 1)
    y = np.sin(3 * X[:, 0])
    model = RBFRegressor(8, basis=basis, method=method, n_init=1).fit(X, y)
    assert model.score(X, y) > 0.995
    assert generate(model.network_, ExportOptions("cortex-m4f")).accuracy.figure < 1e-3


def test_a_learned_projection_finds_a_direction_that_pca_cannot():
    X = uniform(400, 12)
    y = np.tanh(X @ np.linspace(-1, 1, 12))
    learned, pca = (
        RBFRegressor(3, widths="shared", projection=kind, n_axes=2).fit(X, y)
        for kind in ("learned", "pca")
    )
    assert learned.network_.layer.projection.shape == (12, 2)
    assert learned.score(X, y) > 0.98 > 0.6 > pca.score(X, y)


def test_pca_takes_as_many_axes_as_the_data_have():
    hidden = uniform(300, 2)
    X, y = hidden @ uniform(2, 20, seed=1), np.sin(2 * hidden).sum(axis=1)
    model = RBFRegressor(20, method="classic", projection="pca", n_init=1).fit(X, y)
    assert model.network_.layer.n_axes == 2
    assert model.score(X, y) > 0.99


@pytest.mark.parametrize("method", ["classic", "refined"])
def test_sample_weights_decide_between_rows_that_disagree(method):
    X = np.tile(uniform(60, 1), (2, 1))
    y, weights = X[:, 0] + np.repeat([0, 1], 60), np.repeat([1, 9], 60)
    model = RBFRegressor(4, method=method, n_init=1).fit(X, y, sample_weight=weights)
    assert np.mean(model.predict(X) - X[:, 0]) == pytest.approx(0.9, abs=0.02)


def test_balancing_finds_a_rare_class():
    y = np.arange(MANY) < MANY // 40
    X = (y + noise(MANY, 0.7))[:, None]
    plain, balanced = (
        RBFClassifier(2, class_weight=weight).fit(X, y).predict(X)[y].mean()
        for weight in (None, "balanced")
    )
    assert plain < 0.3 < 0.65 < balanced


def test_validation_sees_through_drift_whether_asked_or_not():
    walks = np.random.default_rng(0).normal(size=(300, 5)).cumsum(axis=0)
    X, drift, order = walks[:, :4], walks[:, 4], np.random.default_rng(0).permutation(300)

    def rmse(rows, **options):
        model = RBFRegressor(60, method="classic", n_init=1, **options).fit(X[rows], drift[rows])
        return model.summary_.validation["rmse"][0]

    assert min(rmse(slice(None)), rmse(slice(None), time_ordered=True)) > 1.5 * rmse(order)


@pytest.mark.parametrize(
    ("options", "size_of_noise", "word"),
    [
        ({"n_centers": 50, "sigma": 0.05, "ridge": 1e-8}, 1.0, "Overfitting"),
        ({"n_centers": 2, "sigma": 0.01}, 0.1, "Underfitting"),
        ({"n_centers": 5, "sigma": 1e-5, "ridge": 1e-8}, 0.1, "Dead centres"),
        ({"n_centers": 20, "sigma": 2.0, "ridge": 0}, 0.1, "Bad conditioning"),
    ],
)
def test_faults_are_told_in_plain_words(options, size_of_noise, word):
    X = uniform(60, 1)
    model = RBFRegressor(method="classic", n_init=1, **options)
    assert word in diagnoses(model.fit(X, np.sin(3 * X[:, 0]) + noise(60, size_of_noise)))


def test_a_ten_point_curve_is_followed_between_its_points():
    x, between = np.linspace(0, 1, 10)[:, None], np.linspace(0, 1, 200)[:, None]
    for seed in range(3):
        y = 1 / (x[:, 0] + 0.25) + np.random.default_rng(seed).normal(0, 0.005, 10)
        model = RBFRegressor(random_state=seed).fit(x, y)
        assert np.abs(model.predict(between) - 1 / (between[:, 0] + 0.25)).mean() < 0.03


def test_a_rare_class_that_is_missed_is_named():
    X = np.random.default_rng(0).normal(size=(400, 1))
    labels = np.where(np.arange(400) % 20, "sound", "worn")
    notes = RBFClassifier(2).fit(X, labels).summary_.diagnoses
    assert any("'worn' (0 of 20)" in note and "'sound'" not in note for note in notes)
