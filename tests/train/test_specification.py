"""--max-error and --monotone hold in the C, and columns may span decades."""

import math
import runpy

import numpy as np
import pandas as pd
import pytest

import rbfgen
from rbfgen import RBFRegressor
from tests.support import ROOT, need, rbfgen_cli


def in_c(network, X):
    need("gcc")
    return rbfgen.compile(network).predict(X)


def thermistor(celsius):
    return 4.7e3 * np.exp(3500 * (1 / (celsius + 273.15) - 1 / 298.15))


@pytest.mark.parametrize("precision", ["q15", "float32"])
def test_the_c_meets_the_limit_between_rows(precision):
    x, between = np.arange(100.0, 4000, 13)[:, None], np.arange(100.0, 3987)[:, None]
    model = RBFRegressor(max_error=0.02, precision=precision).fit(x, np.sqrt(x[:, 0]))
    assert model.network_.trained_for.form == "table"
    worst = np.abs(in_c(model.network_, between) - np.sqrt(between[:, 0])).max()
    assert worst <= 0.02
    assert model.network_.validation.worst_error[0] > worst / 2, "it must count the table's error"


def test_a_limit_on_many_inputs_gives_the_fewest_centres_that_meet_it():
    X = np.random.default_rng(0).random((700, 4))
    y = np.sin(X @ [1, 2, 0.5, 1])
    loose, tight = (RBFRegressor(max_error=limit).fit(X, y).network_ for limit in (0.1, 0.01))
    assert loose.n_centers < tight.n_centers
    assert np.abs(in_c(tight, X) - y).max() <= 0.01


def test_a_rig_may_set_the_output_and_read_an_input():
    def sweep(n_pressures, n_temperatures):
        pressure, warming = np.meshgrid(
            np.linspace(0, 500, n_pressures), np.linspace(-0.4, 0.6, n_temperatures)
        )
        counts = 900 * warming + 100 * (1 - 0.18 * warming) * pressure / (1 + pressure / 6000)
        return np.column_stack([counts.ravel(), warming.ravel()]), pressure.ravel()

    network = RBFRegressor(max_error=0.25).fit(*sweep(11, 8)).network_
    between, pressure = sweep(101, 50)
    assert np.abs(in_c(network, between) - pressure).max() <= 0.25


def test_noise_on_a_sweep_does_not_stop_a_monotone_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(ROOT / "examples/make_pressure_table.py")
    table = pd.read_csv("pressure.csv")
    X, pressure = table.iloc[:, :2], table.iloc[:, 2]
    network = RBFRegressor(max_error=0.25, monotone={"counts": "up"}).fit(X, pressure).network_
    assert np.abs(in_c(network, X) - pressure).max() <= 0.25


def test_noise_that_forbids_the_limit_is_named_with_its_rows(tmp_path):
    x = np.linspace(0, 1, 200)
    y = x**2 + np.random.default_rng(0).normal(0, 1e-4, 200)
    y[77] += 0.05
    pd.DataFrame({"x": x, "y": y}).to_csv(tmp_path / "t.csv", index=False)
    result = rbfgen_cli(
        "train", tmp_path / "t.csv", "--max-error", 0.002, "-o", tmp_path / "m.json"
    )
    assert result.exit_code == 1 and not (tmp_path / "m.json").exists()
    assert "least possible is about 0.0" in result.stderr and "line 79" in result.stderr


def test_a_budget_that_the_limit_cannot_meet_names_what_it_would_take():
    need("arm-none-eabi-gcc")
    x = np.linspace(0, 6, 300)
    model = RBFRegressor(max_error=1e-3, target="cortex-m0plus", max_flash=60)
    with pytest.raises(rbfgen.CheckFailed, match="The nearest takes"):
        model.fit(x[:, None], np.sin(x))


def test_a_loose_ram_budget_gives_the_table_that_a_loose_flash_budget_does():
    need("arm-none-eabi-gcc")
    x = np.linspace(0, 1, 12)
    networks = [
        RBFRegressor(max_error=0.01, monotone={"x0": "up"}, target="cortex-m4f", **budget)
        .fit(x[:, None], np.exp(x))
        .network_
        for budget in ({"max_flash": 100_000}, {"max_ram": 100_000})
    ]
    assert networks[0].fingerprint == networks[1].fingerprint


def test_a_noisy_plateau_is_monotone_to_the_last_bit():
    need("gcc")
    x = np.arange(0.0, 1000, 10)
    y = np.tanh((x - 400) / 60) + np.random.default_rng(0).normal(0, 0.03, 100)
    network = RBFRegressor(monotone={"x0": "up"}, precision="q15").fit(x[:, None], y).network_
    outputs = rbfgen.compile(network).run_fixed(np.arange(991)[:, None]).outputs[:, 0]
    assert (np.diff(outputs) >= 0).all() and outputs[-1] > outputs[0]
    with pytest.raises(rbfgen.CheckFailed, match="do not fall with 'x0'"):
        RBFRegressor(monotone={"x0": "down"}).fit(x[:, None], y)


@pytest.mark.parametrize(
    ("function", "box", "limit"),
    [
        (math.sqrt, {"x": (0, 4)}, 0.02),
        (lambda x: 1 / x, {"x": (0.01, 100)}, "0.5%"),
        (math.atan2, {"y": (-1, 1), "x": (0.5, 2)}, 0.002),
    ],
)
def test_a_function_is_approximated_all_over_its_box(function, box, limit):
    network = rbfgen.approximate(function, box, max_error=limit)
    low, high = np.transpose(list(box.values()))
    X = low + (high - low) * np.random.default_rng(1).random((5000, len(box))) ** 3
    truth = np.array([function(*row) for row in X])
    allowed = 0.005 * truth if limit == "0.5%" else limit
    assert (np.abs(in_c(network, X) - truth) <= allowed).all()
    assert [column.accepted for column in network.inputs] == list(box.values())


def test_a_function_that_jumps_is_refused():
    with pytest.raises(rbfgen.CheckFailed, match="may jump"):
        rbfgen.approximate(lambda x: x > 0.3, {"x": (0, 1)}, max_error=0.01)


def test_a_data_sheet_in_ohms_is_right_between_its_rows():
    celsius, between = np.arange(-40.0, 126, 5), np.arange(-40, 125, 0.5)
    network = RBFRegressor().fit(thermistor(celsius)[:, None], celsius).network_
    assert np.abs(in_c(network, thermistor(between)[:, None]) - between).max() < 0.02


@pytest.mark.parametrize("precision", ["q15", "q31", "float32"])
def test_an_input_of_six_decades_needs_no_logarithm_from_the_user(precision):
    rng = np.random.default_rng(0)
    X = np.c_[10 ** rng.uniform(-1, 5, 300), rng.random(300)]
    y = np.log10(X[:, 0]) + 0.3 * X[:, 1]
    network = RBFRegressor(3, precision=precision).fit(X, y + rng.normal(0, 0.01, 300)).network_
    assert np.abs(in_c(network, X) - y).max() < 0.05


@pytest.mark.parametrize("sign", [1, -1])
def test_an_output_of_six_decades_keeps_its_sign_and_relative_accuracy(sign):
    x = np.random.default_rng(0).uniform(0, 10, (200, 1))
    y = sign * 10 ** (0.6 * x[:, 0] - 3 + 0.1 * np.sin(x[:, 0]))
    assert np.abs(in_c(RBFRegressor().fit(x, y).network_, x) / y - 1).max() < 0.005


def humidity_sensor(humidity, celsius):
    farads = 180 + 0.3 * humidity + 0.0012 * humidity**2 + 4 * np.tanh((humidity - 70) / 15)
    return np.column_stack([farads * (1 + 4e-4 * celsius + 6e-6 * celsius**2), celsius])


@pytest.mark.parametrize("seed", [2, 3])
def test_the_limit_holds_between_the_few_temperatures_of_a_noisy_sample(seed):
    rng = np.random.default_rng(seed)
    celsius = np.repeat(np.linspace(-35, 45, 5), 50) + rng.normal(0, 0.1, 250)
    X = humidity_sensor(humidity := rng.uniform(10, 95, 250), celsius)
    X[:, 0] += rng.normal(0, 0.02, 250)
    network = RBFRegressor(max_error=0.3).fit(X, humidity).network_
    between = humidity_sensor(truth := rng.uniform(14, 91, 3000), rng.uniform(-32, 42, 3000))
    assert np.abs(in_c(network, between) - truth).max() <= 0.3
