"""The figures of a report, and what it says when it cannot have them all."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rbfgen
from rbfgen.emit import ExportOptions, generate
from rbfgen.model import Network
from rbfgen.report import list_centers, measure_report
from rbfgen.run import Firmware, measure_cost
from tests.packages.helpers import run
from tests.support import HEADS, LAYOUTS, need, random_network, rbfgen_cli


@pytest.fixture
def report(tmp_path):
    def command(network, *arguments, status=0):
        network.save(tmp_path / "model.json")
        result = rbfgen_cli("report", tmp_path / "model.json", *arguments)
        assert result.exit_code == status, result.output
        return result

    return command


@pytest.fixture
def hide(monkeypatch):
    real = shutil.which

    def hide_programs(*starts):
        monkeypatch.setattr(
            shutil,
            "which",
            lambda name, **where: None if str(name).startswith(starts) else real(name, **where),
        )

    return hide_programs


def results(result):
    return json.loads(result.stdout)["results"]


def save_table(path, network, X, y):
    names = ",".join(network.input_names + network.output_names)
    np.savetxt(path, np.column_stack([X, y]), delimiter=",", header=names, comments="")
    return path


def test_figures_are_those_of_a_separate_export_and_build(report):
    need("arm-none-eabi-gcc", "riscv64-unknown-elf-gcc")
    network = random_network(2, 6, 2)[0]
    chosen = ("--target", "cortex-m4f", "--target", "riscv32", "--clock", "48MHz")
    chosen += ("--precision", "float32", "--precision", "q15")
    rows = results(report(network, *chosen, "--json"))
    assert len(rows) == 4
    for row in rows:
        generated = generate(network, ExportOptions(row["target"], row["precision"]))
        cost = measure_cost(generated)
        assert row["max_error"] == generated.accuracy.max_error.tolist()
        assert (row["flash"], row["ram"], row["stack"]) == (cost.flash, cost.ram, cost.stack)
        assert (row[f"mean_{cost.unit}"], row[f"worst_{cost.unit}"]) == (cost.mean, cost.worst)
        assert row["worst_seconds"] == (cost.worst / 48e6 if cost.unit == "cycles" else None)

    text = report(network, *chosen).stdout
    line = next(line for line in text.splitlines() if line.startswith("cortex-m4f"))
    assert f"{rows[0]['flash']:,}" in line.split()
    assert f"{rows[0]['worst_seconds'] * 1e6:.4g} us" in line
    assert "modelled" in text and "executed instructions" in text


@pytest.mark.parametrize("precision", ["float32", "q15", "q31"])
def test_without_a_compiler_there_are_still_errors_and_table_sizes(
    report, hide, tmp_path, precision
):
    network = random_network(3, 9, 2, layout="per_input", linear=True)[0]
    rbfgen.export(network, tmp_path, target="cortex-m0", precision=precision)
    run("arm-none-eabi-gcc", "-mthumb", "-mcpu=cortex-m0", "-c", "model.c", cwd=tmp_path)
    symbols = map(str.split, run("arm-none-eabi-nm", "-S", tmp_path / "model.o").splitlines())
    # The struct of pointers to the tables is there only without optimisation.
    tables = [words for words in symbols if words[-2] == "r" and words[-1] != "model_params"]
    size = sum(int(words[1], 16) for words in tables)

    hide("arm-none-eabi-")
    result = report(network, "--target", "cortex-m0", "--precision", precision, "--json")
    (row,) = results(result)
    assert row["table_bytes"] == size
    assert row["flash"] is row["mean_cycles"] is None and min(row["max_error"]) > 0
    assert "apt install gcc-arm-none-eabi" in result.stderr


def test_a_large_model_is_measured_by_workers_with_progress(report):
    need("arm-none-eabi-gcc")
    network = random_network(8, 120)[0]
    result = report(network, "--target", "cortex-m4f", "--precision", "q15", "--json")
    cost = measure_cost(generate(network, ExportOptions("cortex-m4f", "q15")))
    assert [(row["flash"], row["worst_cycles"]) for row in results(result)] == [
        (cost.flash, cost.worst)
    ]
    assert "measured 1 of 1" in result.stderr


def test_a_missing_tool_is_named_once(report, hide):
    hide("arm-none-eabi-")
    result = report(random_network()[0])
    assert result.stderr.count("was not found") == 1
    assert "cortex-m0plus, cortex-m3, cortex-m4f" in result.stderr and "tables" in result.stdout


def test_without_an_emulator_only_the_mean_is_missing(report, hide):
    need("avr-gcc", "simavr")
    arguments = (random_network(2, 4)[0], "--target", "avr", "--precision", "q15", "--json")
    (whole,) = results(report(*arguments))
    hide("simavr")
    (row,) = results(report(*arguments))
    assert "simavr" in row["missing"] and whole["mean_cycles"]
    assert row == whole | {"mean_cycles": None, "missing": row["missing"]}


def test_a_refused_precision_is_explained(report):
    network = random_network()[0]
    result = report(network, "--target", "host", "--tolerance", "1e-5", "--json")
    float32, q15, q31 = results(result)
    assert float32["refused"] is q31["refused"] is None
    assert "tolerance" in q15["refused"] and q15["max_error"][0] > 1e-5 * network.outputs[0].span
    assert "Export refuses q15: " in result.stderr

    result = report(random_network(basis="thin_plate")[0], "--target", "host")
    states = [line.split()[2] for line in result.stdout.splitlines() if line.startswith("host")]
    assert states == ["ok", "refused", "refused"] and "Export refuses q15" in result.stderr


def test_scores_on_data_count_refused_rows(report, tmp_path):
    network, X = random_network(2, 6, 2)
    X[0, 0] = network.inputs[0].accepted[1]
    y = network.predict(X) + np.array([0.25, -2])
    X[0, 0] = 1e9
    data = save_table(tmp_path / "log.csv", network, X, y)
    result = report(network, "--target", "host", "--data", data, "--json")
    whole = json.loads(result.stdout)
    assert whole["rows"] == len(X) and "nearest accepted input: 1 row" in result.stderr
    for scored in (whole, *whole["results"]):
        assert scored["rmse"] == pytest.approx([0.25, 2], rel=1e-2)


@pytest.mark.parametrize("head", HEADS[1:])
def test_accuracy_counts_unknown_labels_as_errors(head):
    network, X = random_network(2, 6, 3, head=head)
    y = network.predict(X)
    y[:50] = 99
    measured = measure_report(network, ["host"], ["q31"], X=X, y=y)
    assert measured.score.accuracy == measured.variants[0].score.accuracy == 0.75


@given(st.sampled_from(LAYOUTS), st.sampled_from(HEADS), st.booleans(), st.integers(0, 99))
def test_the_listing_is_the_whole_model(layout, head, linear, seed):
    network, X = random_network(3, 5, 3, layout=layout, head=head, linear=linear, seed=seed)
    listing = list_centers(network)
    distances = np.square((X[:, None] - listing.centers) / listing.widths).sum(axis=2)
    sums = np.exp(-distances / 2) @ listing.weights + listing.bias
    sums += 0 if listing.linear is None else X @ listing.linear
    np.testing.assert_allclose(sums, network.sums(X), atol=1e-9)
    assert len(listing.sum_names) == network.n_sums


def test_under_a_projection_a_width_holds_along_its_input():
    network = random_network(4, 5, n_axes=2, layout="per_input")[0]
    listing = list_centers(network)
    for index, (center, widths) in enumerate(zip(listing.centers, listing.widths, strict=True)):
        values = network.activations(center + np.diag(widths))[:, index]
        np.testing.assert_allclose(values, np.exp(-0.5))


def test_centers_are_printed_in_raw_units(report):
    X = np.array([[101275.0, 0, 7], [101375, 1, 7]])
    network = Network.from_arrays([[101325.25, 0.5, 7]], [[20, 0.125, 1]], [[3.5]], 10, X=X)
    scale = network.layer.scale * [1, 1, 0]
    layer = replace(network.layer, scale=scale, centers=network.layer.centers * [1, 1, 0])
    arguments = (replace(network, layer=layer), "--target=host", "--precision=float32", "--centers")
    lines = [line.split() for line in report(*arguments).stdout.splitlines()]
    assert ["0", "101325.25", "0.5", "20", "0.125", "3.5"] in lines and ["bias", "10"] in lines
    listed = json.loads(report(*arguments, "--json").stdout)
    assert listed["centers"] == [pytest.approx([101325.25, 0.5, None])]


@pytest.mark.parametrize(
    ("text", "hertz"),
    [("48", 48e6), ("0.5", 5e5), ("48e6", 48e6), ("16000000", 16e6), ("32.768kHz", 32768)],
)
def test_clock_rates(report, text, hertz):
    arguments = ("--target=host", "--precision=float32", "--json", "--clock", text)
    assert json.loads(report(random_network()[0], *arguments).stdout)["clock_hz"] == hertz


@pytest.mark.parametrize(
    "argument", ["--clock=0", "--clock=nan", "--clock=1e999", "--tolerance=-1", "--data=absent.csv"]
)
def test_bad_usage(report, argument):
    assert not report(random_network()[0], argument, status=2).stdout


def test_the_mean_is_steady_where_the_cost_depends_on_the_input():
    need("arm-none-eabi-gcc")
    network, X = random_network(2, 400, width=0.1)
    generated = generate(network, ExportOptions("cortex-m3", "q31"))
    firmware = Firmware(generated.files, "cortex-m3")
    costs = firmware.call(
        "model_predict_fixed", generated.program.whole_inputs(X), 1, timed=True
    ).costs
    assert costs.std() > 0.2 * costs.mean()
    assert measure_cost(generated, rows=X).mean == pytest.approx(costs.mean(), rel=0.01)


def test_a_slow_worst_case_is_sought_only_for_a_named_target(report, monkeypatch):
    need("arm-none-eabi-gcc")
    monkeypatch.setattr("rbfgen.report.measure._MAX_SURVEY_CYCLES", 2000)
    network, options = random_network(3, 8, 3, head="argmax")[0], ("--precision=float32", "--json")
    slow, _, quick = results(report(network, *options))
    assert slow["worst_cycles"] is None and "--target" in slow["missing"]
    assert slow["mean_cycles"] > 2000 and slow["flash"] and slow["stack"]
    assert quick["worst_cycles"] and quick["missing"] is None
    (named,) = results(report(network, *options, "--target", slow["target"]))
    assert named["worst_cycles"] > slow["mean_cycles"]
