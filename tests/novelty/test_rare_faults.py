import json
from functools import cache

import numpy as np
import pytest

import rbfgen
from tests.novelty.machines import quietly, write_csv
from tests.support import rbfgen_cli
from tests.verify.helpers import verified


def inspections(n_rows, seed):
    """One part in 25 is faulty, and faulty parts overlap with good ones."""
    rng = np.random.default_rng(seed)
    is_faulty = rng.random(n_rows) < 0.04
    return rng.normal(size=(n_rows, 2)) + 1.5 * is_faulty[:, None], is_faulty


@cache
def fitted(share, fault_label=1):
    X, is_faulty = inspections(1500, 0)
    labels = np.where(is_faulty, fault_label, 1 - fault_label)
    return quietly(rbfgen.RBFClassifier(2, n_init=1, false_alarms=share), X, labels)


@pytest.mark.parametrize(("share", "fault_label"), [(0.05, 1), (0.05, 0), (0.15, 1)])
def test_the_threshold_meets_the_share_and_raises_recall(share, fault_label):
    X, is_faulty = inspections(20_000, 1)
    estimator = fitted(share, fault_label)
    is_alarm = estimator.predict(X) == fault_label
    assert 0.6 * share < is_alarm[~is_faulty].mean() < 1.15 * share
    assert is_alarm[is_faulty].mean() > fitted(None).predict(X[is_faulty]).mean() + 0.2
    assert estimator.summary_.validation["recall"] == pytest.approx(
        is_alarm[is_faulty].mean(), abs=0.15
    )


def test_probabilities_stay_those_of_the_data():
    X = inspections(500, 1)[0]
    np.testing.assert_allclose(fitted(0.05).predict_proba(X), fitted(None).predict_proba(X))


def test_a_reduced_model_keeps_the_threshold():
    X, network = inspections(1000, 1)[0], fitted(0.15).network_
    small = rbfgen.reduce(network, X, n_centers=2, n_init=1)
    assert np.mean(small.predict(X) == network.predict(X)) > 0.97


def test_the_c_and_the_commands_use_the_threshold(tmp_path):
    network, (X, is_faulty) = fitted(0.05).network_, inspections(500, 1)
    assert np.mean(rbfgen.compile(network, "q15").run_float(X).labels == network.predict(X)) > 0.99
    network.save(model := tmp_path / "pump.json")
    assert verified(model, "--with", "proba").exit_code == 0
    data = write_csv(tmp_path / "parts.csv", ["x0", "x1", "class"], np.c_[X, is_faulty])
    printed = json.loads(
        rbfgen_cli("predict", model, data, "--proba", "--novelty", "--json").stdout
    )
    assert printed["outputs"] == ["class", "P(0)", "P(1)", "novelty", "blame"]
    wanted = np.column_stack([network.predict(X), network.predict_proba(X), network.novelty(X)])
    np.testing.assert_allclose([row[:4] for row in printed["predictions"]], wanted, atol=1e-5)
    page = tmp_path / "page.html"
    options = "--target", "generic", "--precision", "float32", "--data", data, "--html", page
    assert rbfgen_cli("report", model, *options).exit_code == 0
    assert f"a recall of {np.mean(network.predict(X[is_faulty])):.1%}" in page.read_text()


def test_files_of_one_class_each_do_not_bias_the_threshold():
    X, is_faulty = inspections(3000, 0)
    files = np.arange(len(X)) % 2 + 2 * is_faulty  # a fold lacks half of one class
    estimator = rbfgen.RBFClassifier(2, n_init=1, false_alarms=0.1)
    quietly(estimator, X, is_faulty, None, files)
    X, is_faulty = inspections(20_000, 1)
    assert 0.07 < estimator.predict(X[~is_faulty]).mean() < 0.115
