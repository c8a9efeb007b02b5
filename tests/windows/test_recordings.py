"""From folders of raw samples to a model, its predictions and its C."""

import json
import re
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

import rbfgen
from rbfgen.emit import ExportOptions, generate
from rbfgen.errors import CheckFailed, InputError
from rbfgen.model.window import Framing
from rbfgen.run import measure_cost
from rbfgen.table import read_training_data
from tests.support import need, rbfgen_cli

TRAIN = ("--label-from-name", "--window", 100, "--hop", 50)
QUICK = {"n_centers": 2, "widths": "shared"}


@pytest.fixture(scope="module")
def fan(tmp_path_factory):
    """fan/ and test/ of the example's recordings, and fan.json, which never saw test/."""
    folder = tmp_path_factory.mktemp("recordings")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        runpy.run_path(Path(__file__).parents[2] / "examples" / "make_fan_recordings.py")
    (folder / "test").mkdir()
    for file in (folder / "fan").glob("*.3.csv"):
        shutil.move(file, folder / "test")
    result = rbfgen_cli("train", folder / "fan", *TRAIN, "-o", folder / "fan.json")
    assert "radial (mg): " in result.stdout
    return folder


def as_json(*arguments):
    return json.loads(rbfgen_cli(*arguments, "--json").stdout)


def tones(n_runs=12, length=640, seed=0):
    """Runs of two labels that only a frequency tells apart, beside a channel of noise."""
    rng, runs = np.random.default_rng(seed), np.repeat(np.arange(n_runs), length)
    X = rng.normal(size=(len(runs), 2)) * [0.2, 1]
    X[:, 0] += np.sin(2 * np.pi * np.where(runs % 2, 0.15, 0.22) * np.arange(len(runs)))
    return X * rng.uniform(0.5, 2, n_runs)[runs, None], runs % 2, runs


def test_evaluate_and_predict_count_windows(fan):
    scores = as_json("evaluate", fan / "fan.json", fan / "test")
    assert scores["rows"] == 3 * 49
    assert scores["accuracy"] > 0.95
    said = as_json("predict", fan / "fan.json", fan / "test" / "rubbing.3.csv")
    assert said["predictions"] == [["rubbing"]] * 49
    assert said["last_samples"][:2] == [99, 149]


def test_only_features_that_pay_are_kept(fan):
    network = rbfgen.load(fan / "fan.json")
    assert network.n_inputs <= 4
    assert network.window.used_channels.tolist() == [True, False]


def test_export_gives_sample_scales_and_guards_the_channels(fan, tmp_path):
    options = ("--target", "cortex-m0plus", "--precision", "q15", "--name", "fan", "-o", tmp_path)
    assert as_json("export", fan / "fan.json", *options)["sample_scales"] == [1, 1]
    again = ("train", fan / "fan", "--label-from-name", "--centers", 2, "-o", tmp_path / "new.json")
    rbfgen_cli(*again, "--window", 64)  # other features, which the firmware does not see
    assert rbfgen_cli("export", tmp_path / "new.json", *options).exit_code == 0
    rbfgen_cli(*again, "--window", 64, "--features", "2,1")
    assert "the inputs were" in rbfgen_cli("export", tmp_path / "new.json", *options).stderr


def test_reduce_keeps_the_window(fan, tmp_path):
    rbfgen_cli("reduce", fan / "fan.json", fan / "fan", "--centers", 1, "-o", tmp_path / "a.json")
    assert rbfgen.load(tmp_path / "a.json").window == rbfgen.load(fan / "fan.json").window


def test_no_window_spans_a_file_a_gap_or_a_change_of_label(tmp_path):
    rows = [f"{t + 100 * (t >= 25)},{t % 7},{'ab'[t >= 45]}" for t in range(70)]
    for name in ("1.csv", "2.csv"):
        (tmp_path / name).write_text("\n".join(["time,x,state", *rows]))
    data = read_training_data(tmp_path, framing=Framing(10, 10))
    assert data.starts.tolist() == [n + first for n in (0, 70) for first in (0, 10, 25, 35, 45, 55)]


@pytest.mark.parametrize(
    ("name", "text", "exit_code"),
    [
        ("healthy.9.csv", "radial (mg),axial (mg)\n1,2\n3,4\n", 0),
        ("stalled.1.csv", "radial (mg),axial (mg)\n1,2\n3,4\n", 2),
        ("healthy.9.csv", "radial (mg),heat\n1,2\n3,4\n", 2),
    ],
)
def test_a_file_that_is_short_or_unlike_the_others_is_named(fan, tmp_path, name, text, exit_code):
    (tmp_path / name).write_text(text)
    options = (*TRAIN, "--centers", 1, "-o", tmp_path / "model.json")
    result = rbfgen_cli("train", fan / "fan", tmp_path / name, *options)
    assert (result.exit_code, name in result.stderr) == (exit_code, True)


def test_a_classifier_finds_the_band_that_matters():
    X, y, runs = tones()
    model = rbfgen.RBFClassifier(window=64, hop=32, **QUICK).fit(X, y, groups=runs)
    assert model.score(*tones(seed=1)[:2]) > 0.97
    assert model.predict(X[:128]).tolist() == [0, 0, 0]
    assert any("x0: energy" in name for name in model.network_.input_names)
    with pytest.raises(InputError, match="needs 1,000 samples"):
        model.set_params(window=1000).fit(X, y)


def test_a_regressor_gives_the_output_at_a_windows_last_sample():
    level = 2 + np.sin(np.arange(12000) / 150)
    X = (level * np.random.default_rng(0).normal(size=len(level)))[:, None]
    model = rbfgen.RBFRegressor(window=64, **QUICK).fit(X, level)
    assert np.corrcoef(model.predict(X), level[63::64])[0, 1] > 0.93


def test_choosing_features_does_not_flatter_the_validation_of_noise():
    figures = []
    for seed in range(3):
        X = np.random.default_rng(seed).normal(size=(64 * 80, 6))
        model = rbfgen.RBFClassifier(window=64, **QUICK).fit(X, np.arange(len(X)) // 64 % 2)
        figures.append(model.summary_.validation["accuracy"])
    assert np.mean(figures) < 0.6


def test_budgets_hold_for_the_whole_path():
    need("arm-none-eabi-gcc")
    X, y, runs = tones()
    chip = {"target": "cortex-m0plus", "precision": "q15", "window": 64, "hop": 16, **QUICK}
    with pytest.raises(CheckFailed, match="least possible") as refusal:
        rbfgen.RBFClassifier(max_ram=20, **chip).fit(X, y)
    least = int(re.search(r"(\d+) bytes of RAM", str(refusal.value))[1])
    for budget in ({"max_ram": least}, {"max_ram": 400, "max_flash": 1500, "max_cycles": 1400}):
        model = rbfgen.RBFClassifier(**budget, **chip).fit(X, y, groups=runs)
        cost = measure_cost(generate(model.network_, ExportOptions("cortex-m0plus", "q15")))
        found = {
            "max_ram": cost.ram + cost.stack,
            "max_flash": cost.flash,
            "max_cycles": cost.worst,
        }
        assert all(found[name] <= most for name, most in budget.items())
    assert model.score(X, y) > 0.9


def test_classes_that_lie_between_others_are_found():
    rng = np.random.default_rng(0)
    speeds = rng.integers(0, 4, 300).repeat(32)
    X = (rng.normal(size=len(speeds)) * 3.0**speeds)[:, None]
    model = rbfgen.RBFClassifier(window=32, widths="shared").fit(X, speeds % 2)
    assert model.summary_.validation["accuracy"] > 0.95
