"""What an export takes from the model and from the export before it."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import rbfgen
from rbfgen.emit import read_record
from rbfgen.errors import InputError
from rbfgen.model import TrainedFor
from rbfgen.model.series import lagged_names
from tests.packages.helpers import exported, renamed, retrained, snapshot
from tests.support import random_network, rbfgen_cli


def ranges():
    return read_record(Path("pump.h")).ranges


def test_a_given_range_is_kept_until_it_is_changed_or_let_go(model, network):
    exported(model, "--range", "x0=-900:900", "--range", "y0=-50:50")
    before = snapshot(Path())
    assert "--range x0=-900:900 --range y0=-50:50" in exported(model).stderr
    assert snapshot(Path()) == before
    exported(model, "--check")

    retrained(network).save(model)
    again = rbfgen.export(retrained(network), target="host", name="pump", ranges={"y0": (-60, 60)})
    assert again.generated.program.ranges.inputs[0].tolist() == [-900, 900]
    assert ranges() == {"x0": (-900, 900), "y0": (-60, 60)}
    exported(model, "--new-interface")
    assert ranges() == {}


def test_a_range_for_all_lags_replaces_one_kept_for_a_single_lag(model):
    network = renamed(random_network(4, 5)[0], lagged_names(["u", "y0"], 2))
    replace(network, lags=2).save(model)
    exported(model, "--range", "u[-2]=-800:800", "--range", "y0=-900:900")
    exported(model, "--range", "u=-700:700")
    assert ranges() == {"u": (-700, 700), "y0": (-900, 900)}


def test_the_target_and_precision_default_to_those_of_training(model, network):
    assert "--target" in rbfgen_cli("export", model).stderr
    with pytest.raises(InputError, match="--target"):
        rbfgen.export(network)
    network = replace(network, trained_for=TrainedFor("cortex-m0plus", "q31"))
    network.save(model)

    assert rbfgen_cli("export", model).exit_code == 0
    assert read_record(Path("pump.h")).settings == {
        "name": "pump",
        "target": "cortex-m0plus",
        "precision": "q31",
    }
    rbfgen.export(network, name="pump", check=True)
    assert rbfgen.compile(network).generated.precision == "q31"
    assert rbfgen.compile(network, "float32").generated.precision == "float32"
    verdict = json.loads(rbfgen_cli("verify", model, "--target", "host", "--json").stdout)
    assert (verdict["target"], verdict["precision"]) == ("host", "q31")
    report = rbfgen_cli("report", model, "--json").stdout
    assert report.count('"cortex-m0plus"') == report.count('"target"') == 1
    assert '"q31"' in report
