"""What training and evaluate say of a model is what the chip gets."""

import json

import numpy as np
import pandas as pd
import pytest

import rbfgen
from rbfgen.table import read_training_data
from tests.support import need, rbfgen_cli


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, **columns):
    pd.DataFrame(columns).to_csv(path, index=False)


def run(*words, status=0):
    result = rbfgen_cli(*words, "--json")
    assert result.exit_code == status, result.stderr
    return json.loads(result.stdout) if status < 2 else result.stderr


def test_a_log_whose_output_is_unrelated_teaches_nothing():
    walks = np.random.default_rng(0).normal(size=(4, 400)).cumsum(axis=1)
    write("log.csv", a=walks[0], b=walks[1], c=walks[2], y=walks[3])
    result = run("train", "log.csv", "--centers", 8)
    assert result["validation"]["held_out"] == "blocks" and result["validation"]["r2"][0] < 0.1
    assert result["diagnoses"][0].startswith("Nothing was learned")


def test_files_runs_and_groups_are_held_out_alike(tmp_path):
    rng = np.random.default_rng(0)
    unit = np.repeat(np.arange(5), 30)
    # The serial number tells the units apart, but says nothing of a new unit's offset.
    table = pd.DataFrame({"x": rng.random(150), "serial": rng.random(5)[unit]})
    table["y"] = table.x + np.array([0, 3, -2, 4, -3])[unit]
    (tmp_path / "units").mkdir()
    for number, rows in table.groupby(unit):
        rows.iloc[:, :: -1 if number else 1].to_csv(f"units/unit{number}.csv", index=False)
    write("runs.csv", **{"time (s)": np.arange(150) % 30 * 0.5}, **table)
    write("index.csv", INDEX=np.arange(150) % 30 + 1, **table)
    write("named.csv", unit=np.array(list("ABCDE"))[unit], **table)
    results = [
        run("train", *words, "--centers", 3)
        for words in (["units"], ["runs.csv"], ["index.csv"], ["named.csv", "--group", "unit"])
    ]
    fitted = rbfgen.RBFRegressor(3)
    with pytest.warns(rbfgen.TrainingWarning, match="Nothing was learned"):
        fitted.fit(table[["x", "serial"]], table.y, groups=unit)
    for result in results:
        assert result["inputs"] == ["x", "serial"] and result["validation"]["held_out"] == "groups"
        assert result["validation"]["rmse"] == pytest.approx(
            fitted.summary_.validation["rmse"], 0.01
        )
    assert run("evaluate", "model.json", "units/unit1.csv", "units/unit3.csv")["rows"] == 60
    assert len(run("predict", "model.json", "units")["predictions"]) == 150


def test_a_fault_in_one_of_several_files_names_that_file():
    write("a.csv", x=[1, 2, 3], y=[1.5, 2.5, 3.5])
    write("b.csv", x=[4, None, 6], y=[1.5, 2.5, 3.5])
    write("c.csv", z=[4, 5, 6], y=[1.5, 2.5, 3.5])
    assert "line 3 of b.csv has no value" in run("train", "a.csv", "b.csv", status=2)
    assert "c.csv lacks the column 'x'" in run("train", "a.csv", "c.csv", status=2)
    assert "given twice" in run("train", "a.csv", ".", status=2)


@pytest.mark.parametrize("column", ["x", "y"])
def test_a_sentinel_is_named_with_advice_that_works(column):
    x = np.random.default_rng(0).uniform(20, 30, 100)
    table = {"x": x, "y": np.sin(x / 3)}
    table[column][40] = 9999
    write("table.csv", **table)
    message = run("train", "table.csv", status=2)
    assert "line 42" in message and "--missing 9999.0 --drop-missing" in message
    result = run("train", "table.csv", "--missing", "9999.0", "--drop-missing", "--centers", 4)
    assert result["validation"]["r2"][0] > 0.999
    assert run("train", "table.csv", "--keep-outliers", "--centers", 1)["rows"] == 100


@pytest.mark.parametrize(("step", "task"), [(10, "regression"), (1, None)])
def test_a_sweep_of_whole_numbers_is_no_classifier(step, task):
    levels = np.repeat(np.arange(8), 6)
    write("sweep.csv", adc=400 + 300 * levels + np.arange(48) % 3, temperature=step * levels)
    if task:
        assert read_training_data("sweep.csv").task == task
    else:
        assert "--task regression" in run("train", "sweep.csv", status=2)


def test_saturation_is_trained_for_and_is_ok_in_c():
    need("gcc")
    X = np.random.default_rng(0).uniform(-2, 2, (300, 2))
    y = np.clip(-2 * X[:, 0] - X[:, 1], -1, 1)
    network = rbfgen.RBFRegressor(2, linear=True, clip=(-1, 1)).fit(X, y).network_
    assert np.abs(network.predict(X) - y).max() < 0.01
    result = rbfgen.compile(network).run_float(X)
    assert not result.statuses.any() and np.abs(result.outputs[:, 0] - y).max() < 0.01


def test_evaluate_counts_refused_rows_as_the_c_does_and_gates():
    need("gcc")
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    write("train.csv", x=x, label=np.where(x > 0, "high", "low"))
    new = np.r_[x[:90], np.full(10, 50.0)]
    write("test.csv", x=new, label=np.where(new > 0, "high", "low"))
    run("train", "train.csv", "--centers", 2)
    result = run("evaluate", "model.json", "test.csv", "--min-accuracy", "85%")
    chosen = rbfgen.compile(rbfgen.load("model.json")).run_float(new[:, None]).labels
    assert result["refused"] == 10 and result["accuracy"] == np.mean(chosen == (new <= 0))
    assert result["recall"]["high"] < 0.9 < result["precision"]["high"]
    run("evaluate", "model.json", "test.csv", "--min-accuracy", 0.95, status=1)


def test_evaluate_gates_the_worst_error_in_the_trained_precision():
    need("gcc")
    x = np.linspace(1, 4, 40)
    write("curve.csv", x=x, **{"y (V)": np.sqrt(x)})
    run("train", "curve.csv", "--centers", 4, "--precision", "q15")
    worst = run("evaluate", "model.json", "curve.csv")["worst_error"][0]
    outputs = rbfgen.compile(rbfgen.load("model.json")).predict(x[:, None])
    assert worst == pytest.approx(np.abs(outputs - np.sqrt(x)).max(), 0.01)
    for limit, status in ((1.1 * worst, 0), (f"y={0.9 * worst}", 1), ("5%", 0), ("0.0001%", 1)):
        run("evaluate", "model.json", "curve.csv", "--max-error", limit, status=status)


def test_the_stated_share_of_changed_labels_holds_on_real_rows():
    rng = np.random.default_rng(0)
    X = np.c_[rng.uniform(20, 30, 400), rng.random(400)]
    y = np.digitize(X[:, 0] + 3 * X[:, 1], [24, 28])
    X[7, 0] = 9999
    with pytest.warns(rbfgen.TrainingWarning, match="holds 9999"):
        network = rbfgen.RBFClassifier(4, precision="float32").fit(X, y).network_
    generated = rbfgen.export(network, target="cortex-m0plus", precision="auto").generated
    changed = np.mean(generated.program.run_float(X).labels != network.predict(X))
    assert changed <= generated.accuracy.changed_labels + 0.005


def test_python_is_told_in_its_own_option_names():
    with pytest.raises(rbfgen.InputError, match='such as target="cortex-m4f"'):
        rbfgen.RBFRegressor(max_cycles=500).fit([[0], [1]], [0, 1])


@pytest.mark.filterwarnings("ignore::rbfgen.TrainingWarning")
def test_a_sweep_stays_one_when_some_of_its_repeated_readings_are_equal():
    ppm = np.repeat(np.geomspace(10, 2000, 30), 3)
    counts = np.round(3900 / (1 + (400 / ppm) ** 0.7) + np.random.default_rng(1).normal(0, 0.4, 90))
    network = rbfgen.RBFRegressor(4, method="classic", n_init=1).fit(counts[:, None], ppm).network_
    assert network.validation.held_out == "levels"
    assert network.inputs[0].accepted == pytest.approx((counts.min(), counts.max()), abs=25)
    # The ends are never held out, and this network is at its worst there.
    worst = np.abs(network.predict(counts[:, None]).ravel() - ppm).max()
    assert network.validation.worst_error[0] >= 0.999 * worst
