"""What the header tells its reader must be true of the C."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

import rbfgen
from rbfgen.emit import ExportOptions, generate
from rbfgen.emit.text import readable_range
from rbfgen.errors import CheckFailed
from rbfgen.lower import OK
from rbfgen.model import Column
from rbfgen.model.novelty import fit_novelty_layer
from rbfgen.run import Firmware
from tests.support import random_network, rbfgen_cli


def around(middle, **shape):
    """A network whose first input is within 50 of `middle`, and rows that no float holds."""
    network, X = random_network(2, 8, **shape)
    layer = network.layer
    layer = replace(layer, offset=[middle, layer.offset[1]], scale=[1 / 25, layer.scale[1]])
    inputs = [Column("p", middle - 50, middle + 50), network.inputs[1]]
    X = np.tile(X, (20, 1))
    X[:, 0] = np.random.default_rng(0).uniform(middle - 50, middle + 50, len(X))
    return replace(network, inputs=inputs, layer=layer), X


def stated(header, words):
    return float(re.search(rf"{words} ([\d.e-]*\d)", header)[1])


@pytest.mark.parametrize(
    "shape", [{}, {"layout": "per_input", "width": 0.3}, {"n_axes": 2, "linear": True}]
)
def test_the_stated_errors_cover_the_rounding_of_inputs_to_float(shape):
    network, X = around(101325, **shape)
    model = rbfgen.compile(network, "q31")
    header, limits = model.generated.header, model.generated.program.ranges.outputs[0]
    seen = np.abs(model.run_float(X).outputs[:, 0] - network.predict(X).clip(*limits)).max()
    assert seen / 2 < stated(header, "largest measured error") < 2 * seen
    assert seen < stated(header, "guaranteed bound") < 20 * seen

    whole = np.rint(X * model.input_scales)
    exact = network.predict(whole / model.input_scales).clip(*limits)
    errors = model.run_fixed(whole).outputs[:, 0] / model.output_scales - exact
    assert np.abs(errors).max() < stated(header, "integer functions keep within") < seen


def test_fixed_point_is_refused_where_its_float_functions_cannot_resolve_an_input():
    with pytest.raises(CheckFailed, match="A C float cannot resolve 'p'"):
        generate(around(1e8)[0], ExportOptions(precision="auto"))


@pytest.mark.parametrize(
    ("low", "high", "words"),
    [
        (-24.395327, 34.929108, ("-24.39", "34.92")),
        (101262.5031, 101387.4999, ("101262.6", "101387.4")),
        (0.1 + 0.2, 0.7 + 0.1, ("0.3", "0.8")),
        (-255.75, 1278.75, ("-255.75", "1278.75")),
        (-1e-9 / 3, 7 / 3, ("0", "2.333")),
        (1e30 / 3, 1e31 / 3, ("3.34e+29", "3.333e+30")),
    ],
)
def test_ranges_are_short_and_rounded_inwards(low, high, words):
    assert readable_range(low, high) == words


@pytest.mark.parametrize("precision", ["float32", "q15"])
def test_both_ends_of_each_stated_range_are_accepted(precision):
    model = rbfgen.compile(random_network(6, 4)[0], precision, ranges={"y0": (-99, 99)})
    ends = np.array(re.findall(r'"x\d": (\S+) to ([\d.-]+)', model.generated.header), float).T
    assert ends.shape == (2, 6)
    assert (model.statuses(ends) == OK).all()
    if precision == "q15":
        assert (model.run_fixed(np.rint(ends * model.input_scales)).statuses == OK).all()


def usages(generated):
    found = re.findall(r"Usage.*\n((?: \*   .*\n)+)", generated.header)
    return [re.sub(r"^ \*", "", lines, flags=re.M) for lines in found]


def test_the_usage_examples_compile_and_agree():
    generated = generate(random_network(3, 5)[0], ExportOptions(precision="q15"))
    floats, integers = usages(generated)
    caller = f"""#include "model.h"
        #define use(value) *out++ = (float)(value)
        int usage(const float *in, float *out) {{
            {{ {floats} }} {{ {integers} }}
            out[-1] /= MODEL_OUTPUT_Y0_SCALE;
            return 0;
        }}"""
    firmware = Firmware(generated.files | {"usage.c": caller})
    first, second = firmware.call("usage", np.zeros((1, 1)), 2).outputs[0]
    assert abs(first - second) <= 2 * generated.accuracy.bound[0]


def test_a_classifiers_usage_and_integer_macros():
    network, X = random_network(2, 5, head="binary")
    network = replace(network, novelty_layer=fit_novelty_layer(X))
    generated = generate(network, ExportOptions(precision="q31", features=["novelty"]))
    floats, integers = usages(generated)
    caller = f"""#include "model.h"
        #define use(value) (void)(value)
        #define alarm_refused(status) return status
        int usage(const int32_t *in, int32_t *out) {{
            {{ {floats} }} {{ {integers} }}
            const int32_t row[] = {{
                MODEL_INPUT_X0_MIN_FIXED + in[0], MODEL_INPUT_X1_MAX_FIXED + in[1]}};
            out[0] = MODEL_N_CLASSES;
            out[1] = MODEL_NOVELTY_THRESHOLD_FIXED;
            out[2] = MODEL_NOVELTY_MAX_FIXED;
            return model_classify_fixed(row) >= 0;
        }}"""
    firmware = Firmware(generated.files | {"usage.c": caller})
    calls = firmware.call("usage", np.array([[0, 0], [-1, 0], [0, 1]]), 3)
    assert calls.returns.tolist() == [1, 0, 0]
    assert calls.outputs[0].tolist() == [2, 1000, 10**9]


def test_export_prints_the_scales_and_the_headers_bound(tmp_path):
    around(101325)[0].save(tmp_path / "pump.json")
    command = ("export", tmp_path / "pump.json", "-o", tmp_path, "--target", "host")
    assert "Scales" not in rbfgen_cli(*command).stdout
    command += ("--precision", "q31", "--scale", "p=1000", "--scale", "y0=1e7")
    text, header = rbfgen_cli(*command).stdout, (tmp_path / "pump.h").read_text()
    assert re.search(r"Scales.*: p 1000, x1 \d+, y0 10000000\n", text)
    bound = json.loads(rbfgen_cli(*command, "--json").stdout)["guaranteed_bound"][0]
    assert stated(text, "guaranteed bound") == stated(header, "guaranteed bound")
    assert stated(text, "guaranteed bound") == pytest.approx(bound, rel=0.01)


def test_the_learn_header_names_the_fix_for_a_refused_target():
    header = generate(random_network()[0], ExportOptions(features=["learn"])).header
    comment = header.partition("int model_learn(")[0].rpartition("/*")[2]
    assert "MODEL_OUT_OF_RANGE" in comment and "--range" in comment
