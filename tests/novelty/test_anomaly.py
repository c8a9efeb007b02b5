import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.svm import OneClassSVM
from sklearn.utils.estimator_checks import check_estimator

import rbfgen
from rbfgen.errors import TrainingWarning
from rbfgen.lower import INVALID_INPUT, OK
from rbfgen.model.drift import find_drift
from tests.emit.built import build
from tests.novelty.machines import PUMP_COLUMNS, pump, pump_model, quietly, vibration, write_csv
from tests.support import need, rbfgen_cli
from tests.verify.helpers import exported, verified, wrap

each_arithmetic = pytest.mark.parametrize("precision", ["float32", "q15"])


def as_json(*arguments):
    result = rbfgen_cli(*arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.filterwarnings("ignore")
def test_it_is_a_scikit_learn_outlier_detector():
    check_estimator(rbfgen.RBFAnomalyDetector())


@pytest.mark.parametrize("share", [0.002, 0.01, 0.1])
def test_false_alarms_are_met_on_later_rows(share):
    flagged = []
    for seed in range(4):
        log = pump(22_000, seed)
        detector = quietly(rbfgen.RBFAnomalyDetector(1, false_alarms=share), log[:2000])
        flagged.append(np.mean(detector.predict(log[2000:]) == -1))
    assert share / 5 < np.mean(flagged) <= share


@pytest.mark.parametrize("warming", [0.01, 0.001])
def test_a_warming_bearing_is_named_and_floods_nothing(warming):
    log = pump(4000, warming=warming)  # the slow rise is hidden by what the speed adds
    with pytest.warns(TrainingWarning, match=r"steadily: 'x3' by [\d.]+\. "):
        detector = rbfgen.RBFAnomalyDetector().fit(log[:1500])
    assert np.mean(detector.predict(log[1500:]) == -1) < 0.015
    assert (detector.predict(log[1500:] - [0, 5, 0, 0]) == -1).all()
    assert (detector.predict(log[1500:] + np.array([0, 0, 0, 200])) == -1).all()


def test_columns_that_drift_together_keep_their_tie():
    rng = np.random.default_rng(0)
    speed = 2000 + np.cumsum(rng.normal(0.2, 4, 3000))
    log = np.column_stack([speed, 0.04 * speed + rng.normal(0, 0.1, 3000)])
    detector = quietly(rbfgen.RBFAnomalyDetector(), log[:1500])
    assert np.mean(detector.predict(log[1500:]) == -1) < 0.015
    assert (detector.predict(log[1500:] - [0, 3]) == -1).all()


def test_noise_and_changes_of_mode_are_no_drift():
    rng = np.random.default_rng(0)
    modes = np.repeat([[0, 0], [10, 5]], 400, axis=0) + rng.normal(size=(800, 2))
    assert not find_drift(np.c_[modes, rng.normal(size=(800, 30))])
    detector = quietly(rbfgen.RBFAnomalyDetector(), modes)
    assert detector.predict([[0, 0], [10, 5], [5, 2.5]]).tolist() == [1, 1, -1]


def test_a_daily_cycle_is_no_drift_unless_it_also_climbs():
    days = np.linspace(0, 3.5, 2000)
    air = 18 + 5 * np.sin(2 * np.pi * days) + np.random.default_rng(0).normal(0, 0.5, 2000)
    assert quietly(rbfgen.RBFAnomalyDetector(), air[:, None]).predict([[22], [40]]).tolist() == [
        1,
        -1,
    ]
    assert not find_drift(air[:, None])
    assert find_drift((air + 5 * days)[:, None])


def test_a_flag_that_never_moved_is_an_anomaly_when_it_does():
    detector = quietly(rbfgen.RBFAnomalyDetector(), np.c_[pump(300), np.zeros(300)])
    rows = np.c_[np.tile([2000, 80, 4, 43], (2, 1)), [0, 1]]
    assert detector.predict(rows).tolist() == [1, -1]
    assert detector.network_.blame(rows)[1] == 4


@each_arithmetic
def test_the_score_rises_far_beyond_the_range_and_names_the_input(precision):
    _, firmware = build(pump_model(), precision=precision)
    for slot, deviation in enumerate([15, 0.5, 0.02, 0.3]):
        rows = np.array([2000, 80, 4, 43]) + np.outer(
            np.geomspace(8, 1500, 40), deviation * np.eye(4)[slot]
        )
        calls = firmware.call("model_novelty", rows, 1)
        assert (calls.returns == OK).all() and (np.diff(calls.outputs[:, 0]) > 0).all()
        np.testing.assert_allclose(calls.outputs[:, 0], pump_model().novelty(rows), rtol=0.01)
        assert (firmware.call("model_blame", rows).returns == slot).all()
    calls = firmware.call("model_novelty", [[np.nan, 80, 4, 43], [3e38, -3e38, 4, 43]], 1)
    assert calls.returns.tolist() == [INVALID_INPUT, OK] and (calls.outputs >= 1e6).all()


@each_arithmetic
def test_a_given_range_is_a_hard_limit(precision):
    _, firmware = build(pump_model(), precision=precision, ranges={"x3": (0, 43.1)})
    calls = firmware.call("model_novelty", [[2000, 80, 4, 43], [2000, 80, 4, 43.2]], 1)
    assert (calls.outputs[:, 0] > 1).tolist() == [False, True] and (calls.returns == OK).all()


@settings(max_examples=3)
@given(st.sampled_from([1, 2, 5, 35]), st.integers(-3, 4), st.integers(0, 99))
def test_integers_match_the_reference_for_any_words(n_inputs, exponent, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, n_inputs)) @ rng.normal(size=(n_inputs, n_inputs)) * 10.0**exponent
    network = quietly(rbfgen.RBFAnomalyDetector(2), X).network_
    flags = ["-fsanitize=undefined", "-fsanitize-undefined-trap-on-error"]
    generated, firmware = build(network, precision="q15", cflags=flags)
    words = rng.integers(-(2**31), 2**31, (300, n_inputs)) >> rng.integers(0, 32, (300, 1))
    rows = np.vstack([generated.program.whole_inputs(X), words])
    scores = firmware.call("model_novelty_fixed", rows, 1).outputs
    assert scores.tolist() == generated.program.run_fixed(rows).outputs.tolist()
    assert set(firmware.call("model_blame_fixed", rows).returns) <= set(range(n_inputs))


@pytest.mark.parametrize(
    ("target", "precision"), [("cortex-m0plus", "q15"), ("cortex-m4f", "float32"), ("host", "q31")]
)
def test_verify_passes_every_function(target, precision, tmp_path):
    pump_model().save(model := tmp_path / "pump.json")
    options = "--precision", precision, "--with", "batch,learn,selftest", "--grow", 3
    result = verified(model, *options, target=target)
    assert result.exit_code == 0, result.stderr


@pytest.mark.parametrize(
    ("function", "fault"),
    [
        ("novelty", "*score *= 1.02f;"),
        ("blame", "status = 0;"),
        ("novelty_learned", "*score += 0.1f;"),
    ],
)
def test_verify_finds_a_wrong_function(function, fault, tmp_path):
    pump_model().save(model := tmp_path / "pump.json")
    wrap(exported(model, "--with", "learn", "--grow", 3), function, after=fault)
    result = verified(model, "--source", tmp_path)
    assert result.exit_code == 1 and f"pump_{function} " in result.stderr


def test_the_commands_take_an_anomaly_model(tmp_path):
    normal = write_csv(tmp_path / "normal.csv", PUMP_COLUMNS, pump(1000))
    rows = pump(100, seed=1) - np.outer(np.arange(100) >= 50, [0, 500, 0, 0])
    later, model = write_csv(tmp_path / "later.csv", PUMP_COLUMNS, rows), tmp_path / "pump.json"
    trained = as_json("train", normal, "--task", "anomaly", "-o", model)
    assert trained["inputs"] == PUMP_COLUMNS and trained["validation"]["held_out"] == "blocks"
    scores = as_json("evaluate", model, later)
    assert 0.5 <= scores["flagged"] < 0.55 and scores["refused"] == 0
    assert scores["blame"]["flow"] >= 50
    predicted = as_json("predict", model, later)
    assert predicted["outputs"] == ["novelty", "anomaly", "blame"]
    assert predicted["predictions"][-1][1:] == [1, "flow"]
    page = tmp_path / "page.html"
    options = "--target", "generic", "--precision", "q15", "--data", later, "--html", page
    assert as_json("report", model, *options)["results"][0]["flagged"] == scores["flagged"]
    assert "<h2>Trade-off</h2>" in page.read_text()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--task", "anomaly", "--predict", "flow"], "has no output"),
        (["--task", "anomaly", "--sigma", 2], "--sigma does not go with an anomaly model"),
        (["--task", "anomaly", "--max-error", 1], "has no output"),
        (["--task", "anomaly", "--clip", "0:1"], "has no output"),
        (["--task", "anomaly", "--false-alarms", 1], "such as 0.01"),
        (["--false-alarms", 0.01], "one of two classes"),
    ],
)
def test_options_that_do_not_apply_are_refused(options, words, tmp_path):
    data = write_csv(tmp_path / "normal.csv", PUMP_COLUMNS, pump(60))
    result = rbfgen_cli("train", data, *options, "-o", tmp_path / "pump.json")
    assert result.exit_code == 2 and words in result.stderr


def test_windows_find_knocks_of_any_size_within_a_budget():
    need("arm-none-eabi-gcc")
    budget = {"target": "cortex-m0plus", "precision": "q15", "max_flash": 1500}
    detector = quietly(rbfgen.RBFAnomalyDetector(window=128, **budget), vibration(40_000))
    assert detector.summary_.cost.flash <= 1500
    assert np.mean(detector.predict(vibration(100_000, seed=1)) == -1) < 0.02
    scores = [-detector.score_samples(vibration(2000, 2, size)) for size in (200, 600, 2000)]
    assert scores[0].min() > 1
    assert scores[0].max() < scores[1].min() and scores[1].max() < scores[2].min()


@each_arithmetic
def test_an_imported_one_class_machine_calls_any_far_input_an_outlier(precision, tmp_path):
    X = np.random.default_rng(0).normal(size=(150, 2))
    machine = OneClassSVM(nu=0.2, gamma=0.3).fit(X)
    network = rbfgen.from_estimator(machine, X)
    _, firmware = build(network, precision=precision, ranges={"x1": (-9, 0.5)})
    rows = np.array([[0, 0], [0, 0.6], [3, 0], [30, 0], [300, 0]])
    assert firmware.call("model_classify", rows).returns.tolist() == [1, 0, 0, 0, 0]
    calls = firmware.call("model_predict", rows, 2)
    assert (calls.returns == OK).all() and calls.outputs.argmax(axis=1).tolist() == [1, 0, 0, 0, 0]
    calls = firmware.call("model_novelty", rows, 1)
    assert (calls.returns == OK).all() and (np.diff(calls.outputs[:, 0]) >= 0).all()
    assert calls.outputs[-1] > 50 * calls.outputs[-2]
    assert ((network.novelty(X) > 1) == (network.predict(X) == -1)).all()
    network.save(model := tmp_path / "pump.json")
    options = "--precision", precision, "--range", "x1=-9:0.5", "--tolerance", 0.05
    result = verified(model, *options, "--with", "batch,selftest")
    assert result.exit_code == 0, result.stderr
