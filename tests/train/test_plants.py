import json
import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rbfgen
from rbfgen.emit import ExportOptions, generate
from rbfgen.errors import CheckFailed, InputError
from rbfgen.model import series
from rbfgen.run import Firmware
from rbfgen.run.cost import static_cost
from rbfgen.table import read_training_data
from rbfgen.train import Examples, Settings, fit_to_network, train
from rbfgen.train.plant.descent import linear_model
from rbfgen.train.plant.log import Log
from rbfgen.train.plant.model import run_free, through_time
from rbfgen.train.plant.stability import largest_pole
from tests.support import rbfgen_cli
from tests.train import plants
from tests.train.plants import record


def examples(log, lags, **options):
    samples, outputs = log.to_numpy(), [name for name in log if name != "u"]
    return Examples.from_arrays(
        series.lagged_rows(samples, np.arange(lags, len(log)), lags),
        log[outputs].to_numpy()[lags:],
        classify=False,
        input_names=series.lagged_names(log.columns, lags),
        output_names=outputs,
        lags=lags,
        **options,
    )


def error(predicted, truth):
    """In deviations of the worst output."""
    return (np.sqrt(np.square(predicted - truth).mean(axis=0)) / truth.std(axis=0)).max()


def poles(network):
    gains = (network.layer.scale[:, None] * network.linear)[:, 0]
    return np.roots([1, *-gains.reshape(network.lags, -1)[:, -1]])


@cache
def trained(plant, lags, centers):
    return train(examples(record(plant, 600), lags), Settings(n_centers=centers))


NONLINEAR = [(plants.delay, 4, 4), (plants.saturation, 2, 2), (plants.two_outputs, 1, 4)]


@pytest.mark.parametrize(("plant", "lags", "centers"), NONLINEAR)
def test_a_nonlinear_plant_runs_free_far_better_than_arx(plant, lags, centers):
    result, later = trained(plant, lags, centers), examples(record(plant, 600, seed=1), lags)
    network, log = result.network, Log(examples(record(plant, 600), lags), False)
    arx = linear_model(log, np.arange(len(log.X))).network(log)
    free_run = error(series.free_run(network, later.X), later.y)
    assert network.n_centers == centers
    assert free_run < 0.4 * error(series.free_run(arx, later.X), later.y)
    assert error(network.scores(later.X), later.y) < 1.15 * error(arx.sums(later.X), later.y)
    assert free_run < 2 * max(network.validation.rmse / later.y.std(axis=0))


@pytest.mark.parametrize(("plant", "lags", "centers"), NONLINEAR)
def test_q15_holds_up_in_a_free_run(plant, lags, centers):
    network = trained(plant, lags, centers).network
    later = examples(record(plant, 600, seed=1), lags)
    compiled = rbfgen.compile(network, precision="q15")
    past, outputs = later.X[0].reshape(lags, -1), []
    for row in later.X:
        past[0, 0] = row[0]
        outputs.append(np.ravel(compiled.predict(past.reshape(1, -1))))
        past = np.vstack([np.r_[0, outputs[-1]], past[:-1]])
    assert error(np.array(outputs), series.free_run(network, later.X)) < 0.005


def test_an_output_that_saturates_is_clipped_there_and_no_other_is():
    full = trained(plants.saturation, 2, 2)
    assert full.network.outputs[0].clips and full.network.outputs[0].accepted[1] == 1
    assert "'y0' saturates at 1 " in full.summary.diagnoses[0]
    assert not trained(plants.delay, 4, 4).network.outputs[0].clips


def test_a_coarse_sensor_that_settles_at_its_highest_reading_is_not_clipped():
    u = np.tile(np.repeat([0.0, 1.0, 0.4, 0.7], 60), 2)
    log = pd.DataFrame({"u": u, "y": np.rint(20 + 30 * plants.dead_zone(u + 0.4))})
    assert not train(examples(log, 2), Settings(n_centers=1)).network.outputs[0].clips


def test_a_linear_plant_gets_a_linear_model_that_noise_does_not_bias():
    result = trained(plants.second_order, 2, "auto")
    validation = result.summary.validation
    assert result.network.n_centers == 0 and "The model is linear" in result.summary.diagnoses[0]
    assert validation["rmse"][0] < 0.7 * validation["linear"]["rmse"][0]
    assert np.abs(poles(result.network)) == pytest.approx(0.9**0.5, abs=0.003)


def test_an_integrator_keeps_its_pole_on_the_circle():
    result = trained(plants.integrator, 2, 1)
    assert 0.999 < np.abs(poles(result.network)).max() <= 1 + 1e-9
    assert result.summary.validation["r2"][0] > 0.99


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.floats(-1.03, 1.03), st.floats(0, 1), st.integers(1, 3), st.integers(0, 99))
def test_any_log_gives_a_stable_model_no_worse_than_arx(pole, noise, lags, seed):
    rng = np.random.default_rng(seed)
    u, y = rng.normal(size=80), np.zeros(80)
    for t in range(1, 80):
        y[t] = pole * y[t - 1] + np.tanh(u[t - 1]) + noise * rng.normal()
    result = train(examples(pd.DataFrame({"u": u, "y": y}), lags), Settings(n_centers=1))
    validation = result.summary.validation
    assert validation["rmse"][0] <= validation["linear"]["rmse"][0]
    assert np.abs(poles(result.network)).max(initial=0) <= 1 + 1e-9


def test_chaos_is_fitted_one_step_ahead_and_says_so():
    y = np.full(200, 0.3)
    for t in range(1, 200):
        y[t] = 3.9 * y[t - 1] * (1 - y[t - 1])
    summary = train(examples(pd.DataFrame({"y": y}), 1), Settings(n_centers=2)).summary
    assert summary.validation["one_step"]["r2"][0] > 0.999
    assert summary.validation["r2"][0] < 0.3 and "only a few steps ahead" in summary.diagnoses[0]


def test_derivatives_match_differences_and_the_run_matches_evaluate():
    given_rows = examples(record(plants.two_outputs, 60, hold=4), 2)
    log, rng = Log(given_rows, False), np.random.default_rng(0)
    model = linear_model(log, np.arange(58)).with_centers(log.X[[3, 30]])
    model = replace(model, weights=rng.normal(0, 0.05, (2, 2)))
    runs = log.runs(np.ones(58, bool), 25, 1000)
    step = rng.normal(0, 1e-7, len(model.vector))
    (X, before), (_, after) = (
        run_free(each.predictor(log), log.X, log, runs) for each in (model, model.moved(step))
    )
    slopes = through_time(*model.derivatives(log, X), log, runs)
    assert slopes @ step == pytest.approx(after - before, rel=1e-3, abs=1e-9)
    radius, outwards = largest_pole(model, log)
    assert largest_pole(model.moved(step), log)[0] - radius == pytest.approx(outwards @ step, 1e-3)
    times = np.arange(58) + np.arange(58) // 25
    assert log.raw(before) == pytest.approx(
        series.free_run(model.network(log), given_rows.X, times)
    )


def test_the_seed_fixes_the_model():
    rows = examples(record(plants.dead_zone, 200), 1)
    first, again, other = (
        train(rows, Settings(n_centers=2, seed=seed)).network.fingerprint for seed in (0, 0, 1)
    )
    assert first == again != other


def test_rows_of_little_weight_count_little():
    log = record(plants.second_order, 300)
    log.loc[200:, "y0"] *= 2
    rows = examples(log, 2, sample_weight=np.where(np.arange(298) < 198, 1, 1e-9))
    network = train(rows, Settings(n_centers=1)).network
    assert error(series.free_run(network, rows.X[:198]), rows.y[:198]) < 0.05


def test_a_budget_is_kept_or_refused():
    rows = examples(record(plants.dead_zone, 300), 1)
    chip = Settings(target="cortex-m0plus", precision="q15", max_cycles=400, max_ram=500)
    result = train(rows, chip)
    files = generate(result.network, ExportOptions(chip.target, "q15", name="plant")).files
    step = static_cost(Firmware(files, chip.target), "plant_step_fixed")
    assert result.network.n_centers and result.summary.cost.cycles == step.worst <= 400
    with pytest.raises(CheckFailed, match="no network fits the budget"):
        train(rows, replace(chip, n_centers=2, max_cycles=20))


@pytest.mark.parametrize("with_truth", [True, False])
def test_reduce_is_fitted_to_free_runs(with_truth):
    large, rows = trained(plants.delay, 4, 4).network, examples(record(plants.delay, 600), 4)
    result = fit_to_network(large, rows.X, rows.y if with_truth else None, Settings(n_centers=2))
    small = result.network
    assert re.match(r"in free runs of up to 1\d\d steps", result.summary.validation["description"])
    assert (small.lags, small.n_centers) == (4, 2)
    assert error(series.free_run(small, rows.X), rows.y) < 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "classic"}, "--method does not go with --lags"),
        ({"linear": False}, "--no-linear does not go with --lags"),
        ({"basis": "thin_plate"}, "--basis does not go with --lags"),
        ({"n_centers": 5000}, "at most --centers 398"),
    ],
)
def test_what_cannot_be_followed_is_refused_by_name(options, message):
    with pytest.raises(InputError, match=message):
        train(examples(record(plants.delay, 50), 2), Settings(**options))


def test_a_short_log_is_refused():
    with pytest.raises(InputError, match="--lags 5 needs 25"):
        train(examples(record(plants.delay, 20), 5), Settings())


@pytest.mark.parametrize("as_files", [True, False])
def test_runs_are_held_out_whole_and_the_figures_say_what_they_are(tmp_path, monkeypatch, as_files):
    monkeypatch.chdir(tmp_path)
    logs = {unit: record(plants.second_order, 100, seed) for seed, unit in enumerate("abc")}
    if as_files:
        data = [f"{unit}.csv" for unit in logs]
        for name, log in zip(data, logs.values(), strict=True):
            log.to_csv(name, index=False)
    else:
        pd.concat(logs, names=["rig"]).reset_index(level=0).to_csv("log.csv", index=False)
        data = ["log.csv", "--group", "rig"]
    command = ("train", *data, "--lags", 2, "--centers", 1, "--clip", "y0=-9:9")
    result = json.loads(rbfgen_cli(*command, "--json").stdout)
    validation = result["validation"]
    assert result["rows"] == 3 * 98 and validation["held_out"] == "groups"
    assert validation["r2"][0] > 0.99 and validation["one_step"]["r2"][0] > 0.99
    summary = rbfgen_cli(*command).stdout
    assert re.search(r"validation, free run +[\d.]+.*\n.*validation, one step +[\d.]+", summary)
    network = rbfgen.load("model.json")
    assert network.outputs[0].accepted == (-9, 9)
    assert list(network.validation.rmse) == validation["rmse"]
    rbfgen_cli(
        "export", "model.json", "--target", "cortex-m0plus", "--precision", "q15", "-o", "out"
    )
    assert "Validated in free runs of up to 98 steps" in (tmp_path / "out/model.h").read_text()


@pytest.mark.parametrize("options", [{}, {"task": "classification"}, {"label_from_name": True}])
def test_classes_are_pointed_to_window(tmp_path, options):
    (tmp_path / "log.csv").write_text("u,state\n" + "1.5,idle\n2.5,busy\n" * 20)
    with pytest.raises(InputError, match="cannot measure, give --window"):
        read_training_data(tmp_path / "log.csv", lags=2, **options)
