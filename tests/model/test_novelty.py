from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

from rbfgen.errors import InputError
from rbfgen.model.cover import MAX_ELLIPSOIDS
from rbfgen.model.ellipsoids import Ellipsoids
from rbfgen.model.novelty import covers_box, fit_novelty_layer
from tests.support import random_network

DRAWS = {
    "normal": lambda rng, shape: rng.normal(101325, 50, shape),
    "uniform": lambda rng, shape: rng.uniform(-0.002, 0.002, shape),
    "heavy_tail": lambda rng, shape: rng.lognormal(size=shape),
    "counts": lambda rng, shape: rng.poisson(0.5, shape).astype(float),
    "rare_flags": lambda rng, shape: (rng.random(shape) < 0.02).astype(float),
}


def novelty(layer, rows):
    return layer.nearest(rows).scores


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
@pytest.mark.parametrize("n_rows", [40, 300, 5000])
def test_about_one_in_a_hundred_new_rows_at_most_is_flagged(draw, n_rows):
    rng = np.random.default_rng(0)
    trials = max(6, 3000 // n_rows)  # the share varies most between small tables
    layers = [fit_novelty_layer(draw(rng, (n_rows, 3)), seed) for seed in range(trials)]
    shares = [(novelty(layer, draw(rng, (2000, 3))) > 1).mean() for layer in layers]
    assert np.mean(shares) < 0.012


def test_a_hole_inside_the_input_box_is_novel():
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2 * np.pi, 1000)
    ring = np.c_[np.cos(angles), np.sin(angles)] + rng.normal(0, 0.03, (1000, 2))
    units = np.array([1e-3, 1e4])
    network = replace(random_network(2)[0], novelty_layer=fit_novelty_layer(ring * units))
    assert (network.novelty(np.array([[0, 0], [0.4, 0.3], [1, 1]]) * units) > 1).all()
    assert (network.novelty(np.array([[1, 0], [0.6, -0.8]]) * units) < 1).all()


@given(st.sampled_from(list(DRAWS)), st.integers(1, 400), st.integers(1, 6), st.integers(1, 50))
def test_the_cover_is_small_inside_the_data_and_never_too_thin(kind, n_rows, n_inputs, repeats):
    X = np.tile(DRAWS[kind](np.random.default_rng(n_rows), (n_rows, n_inputs)), (repeats, 1))
    layer = fit_novelty_layer(X)
    assert layer.n_centers <= min(MAX_ELLIPSOIDS, max(1, len(X) // 20))
    assert ((layer.centers >= 0) & (layer.centers <= 1)).all()
    assert np.linalg.norm(layer.matrices, 2, axis=(2, 3)).max() <= 1000 * (1 + 1e-5)
    assert (novelty(layer, X) > 1).mean() <= 0.01


@pytest.mark.parametrize("n_rows", [3, 12, 39])
def test_a_short_calibration_flags_the_rails_and_nothing_between_its_rows(n_rows):
    layer = fit_novelty_layer(np.c_[np.geomspace(351, 3743, n_rows), np.full(n_rows, 3.3)])
    assert (novelty(layer, np.array([[0, 3.3], [4095, 3.3]])) > 1).all()
    assert (novelty(layer, np.c_[np.linspace(300, 3800), np.full(50, 3.3)]) < 1).all()


@pytest.mark.parametrize(
    ("centers", "covered"), [([0.2, 0.7], True), ([0.1, 0.9], False), ([0.2, 0.6], False)]
)
def test_a_box_is_covered_only_if_the_ellipsoids_leave_no_gap(centers, covered):
    layer = Ellipsoids([0, 0], [1, 1], np.c_[[0, 0], centers], np.full((2, 2), 3.0))
    assert covers_box(layer, np.array([[-0.05, 0.05], [0, 1]])) == covered


def test_a_constant_column_is_never_read():
    X = np.random.default_rng(0).normal(size=(100, 3))
    X[:, 1] = 9
    layer = fit_novelty_layer(X)
    assert np.array_equal(novelty(layer, X * [1, np.nan, 1]), novelty(layer, X))


@pytest.mark.parametrize("row", [0, 70_001, 100_002])
def test_the_range_covers_rows_outside_the_subsample(row):
    X = np.zeros((100_003, 2))
    X[row] = 5, -4
    assert fit_novelty_layer(X).scale.tolist() == [1 / 5, 1 / 4]


def test_the_widest_table_gives_the_same_cover_at_any_thread_count():
    X = np.random.default_rng(0).normal(size=(600, 1024))
    with threadpool_limits(1):
        alone = fit_novelty_layer(X[:300], seed=3)
    with threadpool_limits(4):
        threaded = fit_novelty_layer(X[:300], seed=3)
    assert np.array_equal(alone.inverse_widths, threaded.inverse_widths)
    assert (novelty(alone, X[300:]) > 1).mean() <= 0.01
    assert (novelty(alone, X[300:] + 1) > 1).all()


@pytest.mark.parametrize("X", [np.zeros((0, 2)), np.zeros(3), [[0, np.nan]], np.zeros((1, 1025))])
def test_bad_tables_are_refused(X):
    with pytest.raises(InputError):
        fit_novelty_layer(X)


def test_a_row_that_breaks_a_correlation_is_novel_and_its_input_is_blamed():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 1)) * [1, 2, -1, 3, 1] + rng.normal(0, 0.03, (600, 5))
    network = replace(random_network(5)[0], novelty_layer=fit_novelty_layer(X))
    faulty = X[np.abs(X[:, 0]) < 1][:5] + 0.5 * np.eye(5)  # each input stays within its range
    assert (network.novelty(faulty) > 1).all()
    assert network.blame(faulty).tolist() == [0, 1, 2, 3, 4]


def test_a_class_between_known_ones_is_novel():
    rng = np.random.default_rng(0)
    directions = rng.uniform(0.2, 1, (4, 12))  # a sensor array: each class is a ray
    directions[3] = directions[:3].mean(axis=0)
    labels = np.arange(1200) % 4
    X = rng.uniform(1, 5, (1200, 1)) * directions[labels] + rng.normal(0, 0.02, (1200, 12))
    known = labels < 3
    layer = fit_novelty_layer(X[known][:600], labels=labels[known][:600])
    assert (novelty(layer, X[known][600:]) > 1).mean() < 0.025
    assert (novelty(layer, X[~known]) > 1).mean() > 0.95


@pytest.mark.parametrize("n_inputs", [1, 2, 7, 33, 75])
def test_the_score_is_the_mahalanobis_distance_within_blocks(n_inputs):
    X = np.random.default_rng(0).normal(size=(300, n_inputs))
    layer = fit_novelty_layer(X)
    offsets = layer.points(X)[:, None] - layer.block_centers
    solved = np.linalg.solve(layer.covariances, offsets[..., None])[..., 0]
    np.testing.assert_allclose(novelty(layer, X), (offsets * solved).sum(axis=(2, 3)).min(axis=1))
