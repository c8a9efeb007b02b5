"""rbfgen.model.metrics and rbfgen.model.series."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rbfgen.model import Column, metrics, series
from tests.support import random_network


@pytest.mark.parametrize("size", [1, 1e-200, 1e200])
def test_regression_measures_at_any_size(size):
    truth = np.array([[0, 5], [2, 5], [4, 5], [6, 5]]) * float(size)
    predicted = truth + np.array([[1, 0], [-1, 0], [3, 0], [-3, -2]]) * size
    np.testing.assert_allclose(metrics.rmse(truth, predicted), [5**0.5 * size, size])
    np.testing.assert_allclose(metrics.worst_error(truth, predicted), [3 * size, 2 * size])
    np.testing.assert_allclose(metrics.r_squared(truth, predicted), [0, np.nan], atol=1e-12)


def test_a_vector_is_one_output():
    assert metrics.rmse([1, 2], [[1], [2]]).tolist() == [0]
    assert metrics.rmse([1], [-2]).tolist() == [3]


def test_label_measures():
    truth, predicted = [300, -1, -1, 7], [300, -1, 7, 7]
    assert metrics.accuracy(truth, predicted) == 0.75
    counts = metrics.confusion_matrix(truth, predicted, [-1, 7, 300])
    assert counts.tolist() == [[1, 1, 0], [0, 1, 0], [0, 0, 1]]


@given(st.lists(st.sampled_from("....xr"), min_size=1), st.integers(1, 3))
def test_a_row_has_history_when_nothing_breaks_its_window(marks, lags):
    log = "".join(marks)  # x is a dropped row, and r the first row after a restart
    expected = [
        t
        for t in range(lags, len(log))
        if log[t - lags] != "x" and set(log[t - lags + 1 : t + 1]) == {"."}
    ]
    usable, restarts = np.array(marks) != "x", np.array(marks) == "r"
    assert series.rows_with_history(usable, restarts, lags).tolist() == expected


@pytest.mark.parametrize("lags", [1, 3])
def test_a_free_run_feeds_back_outputs_and_restarts_after_a_gap(lags):
    network, _ = random_network(3 * lags, n_outputs=2, width=300)
    names = series.lagged_names(["u", "y0", "y1"], lags)
    network = replace(network, inputs=[Column(name, -99, 99) for name in names], lags=lags)
    network = replace(network, outputs=[Column(name, -99, 99) for name in network.output_names])
    assert series.sample_names(network) == ["u", "y0", "y1"]
    log = np.random.default_rng(0).normal(size=(30, 3))
    times = np.array([*range(lags, 12), *range(20, 30)])
    X = series.lagged_rows(log, times, lags)
    np.testing.assert_array_equal(
        series.last_outputs(X, network.lags, network.n_outputs), log[times - 1, 1:]
    )

    simulated = log.copy()
    for t in times:
        simulated[t, 1:] = network.predict([simulated[t - lags : t][::-1].ravel()])[0]
    np.testing.assert_allclose(series.free_run(network, X, times), simulated[times, 1:])


def test_a_diverging_run_is_held_at_its_limit_as_on_the_chip():
    network, X = random_network(1, basis="thin_plate", linear=True)
    network = replace(network, weights=np.abs(network.weights) * 1e9, lags=1)
    run = series.free_run(network, X)
    assert run[-1, 0] == network.outputs[0].accepted[1]
