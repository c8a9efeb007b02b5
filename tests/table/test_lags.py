import json
from dataclasses import replace

import numpy as np
import pytest

from rbfgen.errors import InputError
from rbfgen.model import Column, Layer, Network
from rbfgen.table import ReadOptions, read_model_data
from tests.support import random_network, rbfgen_cli


def log(times, clock="{}"):
    """The heater is 100 + t and the temperature t + 0.5, so a value tells its row."""
    return "time,temp,heater\n" + "".join(f"{clock.format(t)},{t}.5,{100 + t}\n" for t in times)


def test_rows_are_past_samples_newest_first(read):
    data = read(log(range(5)), predict=["temp"], lags=2)
    assert data.input_names == ["heater[-1]", "temp[-1]", "heater[-2]", "temp[-2]"]
    assert data.X.tolist() == [[101, 1.5, 100, 0.5], [102, 2.5, 101, 1.5], [103, 3.5, 102, 2.5]]
    assert data.y.tolist() == [[2.5], [3.5], [4.5]]


def test_an_output_alone_is_enough(read):
    data = read(log(range(5)), ignore=["heater"], lags=1)
    assert data.input_names == ["temp[-1]"]


@pytest.mark.parametrize(
    ("content", "predicted_times"),
    [
        (log(range(9)).replace("104", "?"), [2, 3, 7, 8]),
        (log(range(9)).replace(",104", ""), [2, 3, 7, 8]),
        (log(range(4)) + log(range(4, 8)), [2, 3, 6, 7]),
        (log([0, 1, 2, 3, 50, 51, 52]), [2, 3, 52]),
        (log([0, 1, 2, 3, 50, 51, 52], "2024-01-01 00:00:{:02}"), [2, 3, 52]),
        (log(range(5)).replace("\n", "\n\n"), [2, 3, 4]),
    ],
)
def test_no_window_spans_a_break(read, save, content, predicted_times):
    data = read(content, predict=["temp"], lags=2, drop_missing=True)
    assert data.y[:, 0].tolist() == [t + 0.5 for t in predicted_times]
    assert data.X[:, 2].tolist() == [98 + t for t in predicted_times]

    network, _ = random_network(4)
    inputs = [Column(name, 0, 1) for name in data.input_names]
    network = replace(network, inputs=inputs, outputs=[Column("temp", 0, 1)], lags=2)
    again = read_model_data(save(content), network, reading=ReadOptions(drop_missing=True))
    np.testing.assert_array_equal(again.X, data.X)
    np.testing.assert_array_equal(again.y, data.y)


@pytest.mark.parametrize(
    ("times", "lags", "message"),
    [(range(9, 0, -1), 1, "runs backwards"), (range(3), 3, "at least 4"), (range(9), 600, "limit")],
)
def test_unusable_logs_are_refused(read, times, lags, message):
    with pytest.raises(InputError, match=message):
        read(log(times), predict=["temp"], lags=lags)


@pytest.fixture
def climbing_model(tmp_path):
    """Predicts the last temperature plus 1.25, where the log climbs by 1."""
    Network(
        inputs=[Column("heater[-1]", 100, 110), Column("temp[-1]", 0, 10)],
        layer=Layer(np.zeros(2), np.ones(2), np.zeros((0, 2)), [[1.0]]),
        weights=np.zeros((0, 1)),
        bias=[1.25],
        linear=[[0], [1]],
        outputs=[Column("temp", 0, 10)],
        lags=1,
    ).save(tmp_path / "model.json")
    return tmp_path / "model.json"


def test_predict_leaves_the_first_rows_empty(save, climbing_model):
    result = rbfgen_cli("predict", climbing_model, save(log(range(3))))
    assert result.stdout.splitlines() == ["temp", '""', "1.75", "2.75"]


def test_evaluate_scores_one_step_and_free_run_beside_the_last_value(save, climbing_model):
    path = save(log(range(5)))
    result = json.loads(rbfgen_cli("evaluate", climbing_model, path, "--json").stdout)
    assert result["worst_error"] == [0.25]
    assert result["repeat_last"]["worst_error"] == [1]
    assert result["free_run"]["worst_error"] == [1]
    assert result["free_run"]["rmse"] == pytest.approx([0.25 * np.sqrt(30 / 4)])
    assert result["free_run_repeat_last"]["worst_error"] == [4]
    assert (
        "free run, repeating the last value" in rbfgen_cli("evaluate", climbing_model, path).stdout
    )
