"""verify runs the optional functions, and fails when one of them is wrong."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

from rbfgen.model import describe_columns
from rbfgen.model.novelty import fit_novelty_layer
from rbfgen.model.series import lagged_names
from rbfgen.run import Firmware
from tests.emit.built import STRICT
from tests.support import random_network
from tests.verify.helpers import exported, saved, verified, wrap

FLOAT = ("--with", "batch,learn,gradient")
Q15 = ("--with", "batch,learn", "--precision", "q15")


@pytest.fixture
def model(tmp_path):
    """A time series, so that it has `step` too."""
    network, _ = random_network(6, 5, width=0.7)
    replace(
        network,
        layer=replace(network.layer, offset=np.zeros(6), scale=np.ones(6)),
        inputs=describe_columns(np.array([[-1.5] * 6, [1.5] * 6]), lagged_names(["u", "y"], 3)),
        outputs=describe_columns(np.array([[-2.5], [2.5]]), ["y"]),
        lags=3,
    ).save(tmp_path / "pump.json")
    return tmp_path / "pump.json"


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("host", (*FLOAT, "--learn-method", "rls")),
        ("host", (*FLOAT, "--grow", "2")),
        ("host", ("--with", "batch,learn", "--precision", "q31")),
        ("cortex-m4f", FLOAT),
        ("cortex-m0", Q15),
    ],
)
def test_sound_functions_pass_under_strict_flags(model, target, options):
    flags = " ".join([*STRICT, "-Wmissing-prototypes", "-std=c99", "-Os"])
    result = verified(model, *options, "--cflags", flags, target=target)
    assert result.exit_code == 0, result.stderr
    assert "Also run and checked: batch, learn" in result.stdout


def test_the_checks_fit_an_avr(tmp_path):
    result = verified(saved(tmp_path, 1, 2), *FLOAT, target="avr")
    assert result.exit_code == 0, result.stderr
    assert re.search(r"pump_predict_batch +\d+ +0 +\d+ +- +\d+", result.stdout)
    assert re.search(r"linked together: \d+\n", result.stdout)


def test_every_function_has_its_cost_and_all_have_one_flash(tmp_path):
    network, X = random_network(2, 6, 3, head="argmax")
    replace(network, novelty_layer=fit_novelty_layer(X)).save(model := tmp_path / "pump.json")
    source = exported(model, "--precision", "q15", "--with", "batch,proba,novelty,selftest")
    report = json.loads(verified(model, "--source", tmp_path, "--json", target="cortex-m0").stdout)
    costs = {cost["function"]: cost for cost in report["costs"] + report["optional_costs"]}
    header = source.with_suffix(".h").read_text()
    assert set(costs) == set(re.findall(r"\b(pump_\w+)\(", header))
    assert all(cost["worst"] and cost["stack"] for cost in costs.values())

    firmware = Firmware({"pump.h": header, "pump.c": source.read_text()}, "cortex-m0")
    for function in ("pump_novelty", "pump_predict_proba"):
        calls = firmware.call(function, X[:8], 3, timed=True)
        assert calls.costs.max() <= costs[function]["worst"] < 5 * calls.costs.max()
        assert calls.stack <= costs[function]["stack"]
    one, batch = (costs[f"pump_predict{kind}_fixed"]["worst"] for kind in ("", "_batch"))
    assert 0.9 * one < batch < 1.5 * one

    flashes = [cost["flash"] for cost in costs.values()]
    assert max(flashes) < report["total_flash"] < sum(flashes)
    integer = [name for name in costs if name.endswith(("_fixed", "_selftest"))]
    assert report["total_integer_flash"] == firmware.image(*integer).flash < report["total_flash"]


@pytest.mark.parametrize(
    ("options", "function", "before", "after", "message"),
    [
        (FLOAT, "predict_batch", "count -= count > 1;", "", "pump_predict_batch gives a wrong"),
        (FLOAT, "predict_batch", "", "status = 0;", "status of its first faulty row"),
        (FLOAT, "predict_batch", "", "*(volatile int *)statuses += 0;", "crashed"),
        (Q15, "predict_batch_fixed", "", "outputs[count - 1] ^= 1;", "batch_fixed gives a wrong"),
        (FLOAT, "gradient", "", "jacobian[5] *= 1.01f;", "Jacobian of pump_gradient is wrong"),
        (FLOAT, "gradient", "", "output[0] *= 1.001f;", "pump_gradient gives a wrong output"),
        (FLOAT, "gradient_learned", "", "jacobian[0] *= -1;", "pump_gradient_learned is wrong"),
        (FLOAT, "learn", "", "if (!status) original(state, input, target);", "learned is wrong"),
        (Q15, "learn", "", "pump_reset(state);", "pump_predict_learned is wrong"),
        (Q15, "learn_fixed", "", "state->weight[0] += 999;", "learned_fixed is wrong"),
        (FLOAT, "learn", "", "status = 0;", "does not refuse a target"),
        (FLOAT, "reset", "", "state->weight[2] *= 1.01f;", "after a reset"),
        (FLOAT, "seal", "", "state->checksum++;", "has just sealed"),
        (FLOAT, "restore", "", "status = 0;", "takes up a damaged state"),
        (FLOAT, "restore", "", "pump_reset(state);", "pump_predict_learned is wrong"),
        (FLOAT, "step", "history->past[2] = history->past[0];", "", "pump_step gives a wrong"),
        (Q15, "step_fixed", "", "output[0] ^= 1;", "pump_step_fixed gives a wrong"),
        (FLOAT, "forget", "return;", "", "pump_step does not warm up"),
    ],
)
def test_a_corrupted_function_fails(model, options, function, before, after, message):
    wrap(exported(model, *options, target="generic"), function, before, after)
    result = verified(model, "--source", model.parent)
    assert result.exit_code == 1
    assert message in result.stderr
