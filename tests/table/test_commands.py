"""rbfgen predict and rbfgen evaluate."""

import csv
import io
import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from rbfgen.model import Column, Layer
from tests.support import random_network, rbfgen_cli

NAMES = ["speed (rpm)", "flow, inlet", "temp"]


def named_network(n_outputs=1, labels=None):
    head = "argmax" if labels else "regression"
    network, X = random_network(3, 12, len(labels) if labels else n_outputs, head=head, seed=3)
    inputs = [
        replace(column, name=name) for column, name in zip(network.inputs, NAMES, strict=True)
    ]
    classes = replace(network.classes, labels=labels) if labels else None
    return replace(network, inputs=inputs, classes=classes), X


@pytest.fixture
def run(tmp_path, save):
    def run(command, network, header, rows, *options):
        network.save(tmp_path / "model.json")
        out = io.StringIO()
        csv.writer(out).writerows([header, *rows] if header else rows)
        return rbfgen_cli(command, tmp_path / "model.json", save(out.getvalue()), *options)

    return run


def parsed(result):
    assert result.exit_code == 0, result.stderr
    return list(csv.reader(io.StringIO(result.stdout_bytes.decode(), newline="")))


def test_columns_are_matched_by_name_in_any_order(run):
    network, X = named_network(2)
    rows = [[c, "fine", a, b, "broken"] for a, b, c in X.tolist()]
    result = run("predict", network, [" TEMP", "note", "Speed(rpm)", "flow, inlet", "y0"], rows)
    header, *values = parsed(result)
    assert header == ["y0", "y1"]
    np.testing.assert_array_equal(np.array(values, float), network.predict(X))
    assert result.stderr == "Not used (not in the model): column 'note'.\n"


@pytest.mark.parametrize("header", [["speed (Hz)", *NAMES[1:]], ["speed", *NAMES[1:]]])
def test_another_unit_is_another_column(run, header):
    network, X = named_network()
    result = run("predict", network, header, X.tolist())
    assert (result.exit_code, result.stdout) == (2, "")
    assert "needs 'speed (rpm)'" in result.stderr


def test_without_names_the_order_must_be_plausible(run):
    network, X = named_network()
    values = parsed(run("predict", network, None, X.tolist()))[1:]
    np.testing.assert_array_equal(np.array(values, float)[:, 0], network.predict(X))
    assert "Add a header" in run("predict", network, None, X[:, ::-1].tolist()).stderr


def test_numbered_inputs_survive_the_loss_of_the_output_column(run):
    network, X = random_network(3)
    inputs = [
        replace(column, name=name) for column, name in zip(network.inputs, "234", strict=True)
    ]
    network = replace(network, inputs=inputs, outputs=[replace(network.outputs[0], name="1")])
    whole = parsed(run("predict", network, None, np.column_stack([X[:, 0] * 0, X]).tolist()))
    assert parsed(run("predict", network, None, X.tolist())) == whole
    assert float(whole[1][0]) == network.predict(X)[0]


def test_one_row_of_one_column(run):
    network, X = random_network(1)
    assert float(parsed(run("predict", network, ["x0"], X[:1].tolist()))[1][0]) == pytest.approx(
        network.predict(X)[0]
    )


def test_an_input_without_effect_may_be_absent(run):
    network, X = named_network()
    layer, keep = network.layer, np.array([1, 1, 0])
    layer = Layer(layer.offset, layer.scale * keep, layer.centers * keep, layer.inverse_widths)
    network = replace(network, layer=layer)
    values = parsed(run("predict", network, NAMES[:2], X[:, :2].tolist()))[1:]
    np.testing.assert_array_equal(np.array(values, float)[:, 0], network.predict(X))


@pytest.mark.parametrize("n_outputs", [1, 2])
def test_dropped_rows_keep_their_place(run, n_outputs):
    network, X = named_network(n_outputs)
    rows = X[:6].tolist()
    rows[0][1], rows[3] = "?", rows[3][:2]
    assert run("predict", network, NAMES, rows).exit_code == 2
    values = parsed(run("predict", network, NAMES, rows, "--drop-missing"))[1:]
    assert values[0] == values[3] == [""] * n_outputs
    np.testing.assert_allclose(np.array(values[4:], float), network.scores(X[4:6]))
    result = json.loads(run("predict", network, NAMES, rows, "--drop-missing", "--json").stdout)
    assert result["predictions"] == [[float(x) if x else None for x in row] for row in values]


@pytest.mark.parametrize(
    ("labels", "written"),
    [
        ((-1, 7, 300), ["-1", "7", "300"]),
        (('a"b', "c,d", "é\rf"), ['a"b', "c,d", "é\rf"]),
        (("=1+2", "@SUM(A1)", "\t-2+3"), ["'=1+2", "'@SUM(A1)", "'\t-2+3"]),
        (("-3.5", "+", "+A1"), ["-3.5", "+", "'+A1"]),
    ],
)
def test_labels_and_names_stay_text(run, labels, written):
    network, X = named_network(labels=labels)
    network = replace(network, classes=replace(network.classes, column="=kind"))
    header, *rows = parsed(run("predict", network, NAMES, X.tolist()))
    assert header == ["'=kind"]
    assert rows == [[written[index]] for index in network.classes.choose(network.sums(X))]
    assert len({row[0] for row in rows}) == 3


def test_rows_outside_the_range_are_mentioned(run):
    network, X = named_network()
    X[4, 2] = network.inputs[2].accepted[1] + network.inputs[2].span
    result = run("predict", network, NAMES, X.tolist())
    assert len(parsed(result)) == 201
    assert "1 of 200 rows lie outside" in result.stderr
    assert "line 6: 'temp'" in result.stderr


def test_a_far_row_gets_the_answer_for_the_nearest_accepted_one(run):
    network, X = named_network()
    X[1, 0], X[2] = 1e300, [network.inputs[0].accepted[1], *X[1, 1:]]
    result = run("predict", replace(network, basis="multiquadric"), NAMES, X.tolist())
    assert parsed(result)[2] == parsed(result)[3]
    assert "The first is line 3" in result.stderr


def test_evaluate_a_regressor(run):
    network, X = named_network(2)
    truth = network.predict(X)
    truth[:50, 0] += 2
    truth[:, 1] = 5
    arguments = ("evaluate", network, ["y0", "y1", *NAMES], np.hstack([truth, X]).tolist())
    result = json.loads(run(*arguments, "--json").stdout)
    assert (result["rows"], result["outputs"]) == (200, ["y0", "y1"])
    assert (result["rmse"][0], result["worst_error"][0]) == pytest.approx((1, 2))
    assert result["r2"] == [pytest.approx(1 - 1 / truth[:, 0].var()), None]
    assert run(*arguments).stdout.splitlines()[3].split()[:2] == ["y0", "1"]


@pytest.mark.parametrize(
    ("labels", "spell", "unknown"),
    [((-1, 7, 300), float, 8), (("ok", "worn"), str.upper, "new"), ((False, True), str, None)],
)
def test_evaluate_a_classifier(run, labels, spell, unknown):
    network, X = named_network(labels=labels)
    predicted = network.predict(X).tolist()
    rows = [[*row, spell(label)] for row, label in zip(X.tolist(), predicted, strict=True)]
    if unknown:
        rows[0][-1] = unknown
    result = json.loads(run("evaluate", network, [*NAMES, "kind"], rows, "--json").stdout)
    assert result["accuracy"] == (0.995 if unknown else 1)
    assert result["labels"] == [*labels, unknown][: len(result["confusion"])]
    if unknown:
        assert result["confusion"][-1][labels.index(predicted[0])] == 1


def test_evaluate_needs_the_outputs(run):
    network, X = named_network()
    result = run("evaluate", network, NAMES, X.tolist())
    assert result.exit_code == 2
    assert "needs 'y0'" in result.stderr


def test_reading_options_reach_the_reader(run):
    network, X = named_network()
    rows = [["a", "b", "c"], *X.tolist()]
    assert run("predict", network, NAMES, rows).exit_code == 2
    assert len(parsed(run("predict", network, NAMES, rows, "--header-line", 1))) == 201
    assert (
        len(parsed(run("predict", network, NAMES, rows, "--no-header", "--separator", ","))) == 201
    )


@pytest.mark.parametrize(("command", "word"), [("predict", "größe"), ("evaluate", "R²")])
def test_a_pipe_under_an_ascii_locale(tmp_path, command, word):
    network, X = random_network(1)
    replace(network, outputs=[Column("größe", 0, 1)]).save(tmp_path / "model.json")
    done = subprocess.run(
        [sys.executable, "-m", "rbfgen", command, tmp_path / "model.json", "/dev/stdin"],
        input=f"x0,größe\n{X[0, 0]},1.5\n{X[1, 0]},2.5\n".encode(),
        env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr
    assert word in done.stdout.decode()
