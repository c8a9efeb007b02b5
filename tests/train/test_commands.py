import json
import re

import numpy as np
import pandas as pd
import pytest

import rbfgen
from tests.support import rbfgen_cli

QUICK = ("--centers", 4, "--widths", "shared")


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    speed, load = np.random.default_rng(0).uniform(1, 2, (2, 80))
    columns = {"speed": speed, "gear": 3, "load": load, "flow": speed * load}
    pd.DataFrame(columns).to_csv("pump.csv", index=False)
    return "pump.csv"


def test_train_names_its_columns_first_and_then_scores(table):
    result = rbfgen_cli("train", table, *QUICK)
    assert result.exit_code == 0
    assert result.stderr.startswith("Inputs: speed, gear, load\nOutputs: flow")
    assert "worst error" in result.stdout and "Validated on random rows." in result.stdout
    assert "keep their slots: gear" in result.stdout
    assert rbfgen.load("model.json").predict([[1.5, 3, 1.5]]) == pytest.approx(2.25, abs=0.02)


def test_train_and_reduce_in_json(table):
    trained = json.loads(
        rbfgen_cli("train", table, "--method", "classic", "--centers", 20, "--json").stdout
    )
    assert (trained["rows"], trained["centers"]) == (80, 20)
    assert (trained["inputs"], trained["outputs"]) == (["speed", "gear", "load"], ["flow"])
    reduced = json.loads(
        rbfgen_cli("reduce", "model.json", table, "-o", "s.json", "--centers", 3, "--json").stdout
    )
    X = pd.read_csv(table)
    differences = rbfgen.load("s.json").predict(X) - rbfgen.load("model.json").predict(X)
    assert reduced["centers"] == 3
    assert reduced["agreement"]["worst"] == pytest.approx([np.abs(differences).max()])
    alone = rbfgen_cli(
        "reduce", "model.json", table, "-o", "s.json", "--centers", 1, "--inputs-only"
    )
    assert "against model.json's answers, not true values" in alone.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--centers", "many"], "whole number or auto"),
        (["--centers", "0"], "from 1 to"),
        (["--sigma", "inf"], "positive number"),
        (["--balanced"], "for classes"),
        (["--max-cycles", "900", "--target", "avr-nope"], "cortex-m4f"),
        (["--max-cycles", "900", "--target", "riscv32"], "no timing model"),
        (["-o", "pump.csv"], "would overwrite its own source"),
    ],
)
def test_bad_options_write_nothing(table, tmp_path, options, message):
    result = rbfgen_cli("train", table, *options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == [table]


def test_an_interrupt_leaves_the_earlier_model_whole(table, tmp_path, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    (tmp_path / "model.json").write_text("earlier")
    monkeypatch.setattr("rbfgen.train.sizing.refine", interrupt)
    assert rbfgen_cli("train", table).exit_code != 0
    assert (tmp_path / "model.json").read_text() == "earlier"


def test_long_work_shows_progress(table, monkeypatch):
    monkeypatch.setattr("rbfgen.cli.progress._SECONDS_BETWEEN_LINES", 0)
    stderr = rbfgen_cli("train", table, *QUICK).stderr
    assert re.search(r"\.\.\. centres: 4, axes: \d+, widths: shared,", stderr)
