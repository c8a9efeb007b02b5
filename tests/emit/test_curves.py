"""Curves before the distances and after the sums, on the chip."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from rbfgen.emit import ExportOptions, generate
from rbfgen.errors import CheckFailed
from rbfgen.lower import OK, OUT_OF_RANGE
from rbfgen.model import Column, Layer, Network
from rbfgen.model.curve import Curve
from rbfgen.model.novelty import fit_novelty_layer
from rbfgen.verify import fresh_subject, verify
from tests.emit.built import PRECISIONS, assert_agrees, build
from tests.emit.sanitised import run_sanitised
from tests.lower.test_bound import lower_fixed, worst_found
from tests.support import LAYOUTS, curved, pruned, random_network, rbfgen_cli


def over_decades(low=1e-3, high=1e4):
    """log y is a smooth function of log x, and each spans seven decades."""

    def logarithm(low, high):
        knots = np.geomspace(low, high, 24)
        return knots, np.log(knots)

    knots, logs = logarithm(low, high)
    centers = np.linspace(-1, 1, 5)[:, None]
    curve = Curve(knots, logs, 1 / knots)
    layer = Layer([logs.mean()], [2 / np.ptp(logs)], centers, [[2.5]], curves=(curve,))
    values, exponents = logarithm(1e-4, 1e3)
    return Network(
        (Column("x", low, high, accepted=(low, high)),),
        layer,
        [[0.3], [-0.4], [0.5], [0.2], [-0.3]],
        [exponents.mean()],
        (Column("y", 1e-4, 1e3),),
        linear=[[7.5]],
        output_curves=(Curve(exponents, values, values),),
    )


@pytest.mark.parametrize("cubic", [False, True])
@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m4f", "avr"])
def test_the_c_agrees_on_each_kind_of_core(target, precision, cubic):
    network, X = random_network(4, 5, 2, layout="per_input")
    network = curved(network, X, inputs=(0, 2), outputs=(1,), cubic=cubic)
    assert_agrees(*build(network, target, precision=precision), 6)


@pytest.mark.parametrize(
    ("cc", "flags"), [("clang", ["-O2"]), (None, ["-Os", "-fno-omit-frame-pointer"])]
)
def test_the_thumb1_inputs_fit_the_registers_of_each_compiler(cc, flags):
    network = curved(*random_network(11, 3), inputs=(1, 5, 6))
    assert_agrees(*build(network, "cortex-m0plus", cc=cc, cflags=flags, precision="q15"))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.sampled_from(["q15", "q31"]),
    st.sampled_from(LAYOUTS),
    st.sampled_from([None, 2]),
    st.sets(st.integers(0, 2)),
    st.sets(st.integers(0, 1)),
    st.booleans(),
    st.sampled_from([2, 30, 1e5]),
    st.sampled_from([None, 1e3]),
    st.integers(0, 999),
)
def test_no_input_breaks_the_bound(
    precision, layout, n_axes, inputs, outputs, cubic, steepness, scale, seed
):
    network, X = random_network(3, 6, 2, layout=layout, n_axes=n_axes, seed=seed)
    network = curved(network, X, inputs, outputs, seed, cubic=cubic, steepness=steepness)
    scales = dict.fromkeys(network.input_names, scale) if scale else None
    try:
        program = lower_fixed(network, precision=precision, scales=scales)
    except CheckFailed:
        assume(False)
    assert worst_found(program, rounds=4) <= 1


@pytest.mark.parametrize(("precision", "error"), [("float32", 2e-5), ("q31", 2e-5), ("q15", 3e-3)])
def test_seven_decades_keep_their_relative_accuracy(precision, error):
    network = over_decades()
    generated, firmware = build(network, precision=precision, tolerance=0.005)
    rows = np.geomspace(1.001e-3, 0.999e4, 500)[:, None].astype(np.float32)
    exact = network.scores(rows)
    assert exact.max() > 1e6 * exact.min()
    calls = firmware.call("model_predict", rows, 1)
    assert (calls.returns == OK).all()
    assert calls.outputs == pytest.approx(exact, rel=error)
    if precision != "float32":
        program = generated.program
        assert (program.input_scales, program.output_scales) == (1e5, 1e6)
        whole = program.whole_inputs(rows)
        exact = network.scores(whole / 1e5) * 1e6
        outputs = firmware.call("model_predict_fixed", whole, 1).outputs
        assert (np.abs(outputs - exact) <= error * exact + 1).all()


@pytest.mark.parametrize("cubic", [False, True])
@pytest.mark.parametrize("precision", ["q15", "q31"])
def test_no_input_reaches_undefined_behaviour(precision, cubic):
    network, X = random_network(12, 6, 2, layout="per_input")
    network = curved(pruned(network, X, 0.1), X, inputs=range(6), outputs=(0,), cubic=cubic)
    run_sanitised(network, precision)


def test_a_curve_in_tiny_units_does_not_overflow_a_float():
    network = over_decades(1e-15, 1e-8)
    assert_agrees(*build(network, precision="float32"))


@pytest.mark.parametrize("precision", PRECISIONS)
def test_ranges_are_checked_on_raw_values(precision):
    ranges = {"x": (0.01, 2e4), "y": (-1.0, 100.0)}
    generated, firmware = build(over_decades(), precision=precision, ranges=ranges)
    calls = firmware.call("model_predict", np.array([[0.0099], [0.0101], [9e3]]), 1)
    assert calls.returns.tolist() == [OUT_OF_RANGE, OK, OUT_OF_RANGE]
    assert 99.9 < calls.outputs[2, 0] <= 100
    assert_agrees(generated, firmware)


def test_a_threshold_between_two_whole_inputs_falls_on_the_right_side():
    curve = Curve([0, 37.3, 37.4, 100], [0, 0.1, 0.9, 1])
    layer = Layer([0.0], [1.0], [[1.0]], [[2.0]], curves=(curve,))
    inputs = (Column("x", 0, 100, whole=True),)
    network = Network(inputs, layer, [[1.0]], [0.0], (Column("y", 0, 1),))
    program = generate(network, ExportOptions("cortex-m0plus", "q15")).program
    rows = np.arange(101)[:, None]
    outputs = program.run_fixed(rows).outputs / program.output_scales
    assert outputs == pytest.approx(network.scores(rows), abs=5e-4)
    assert next(t for t in program.tables() if t.name == "pieces_fixed").size <= 4 * 8


@pytest.mark.parametrize(
    ("precision", "features", "outputs"),
    [
        ("float32", "gradient,novelty,selftest", (0,)),
        ("float32", "gradient,learn", (1,)),
        ("q15", "learn,novelty,selftest", (0,)),
    ],
)
def test_the_features_go_through_the_curves(precision, features, outputs):
    network, X = random_network(3, 6, 2, layout="per_input")
    network = curved(network, X, inputs=(0, 1), outputs=outputs, cubic=bool(outputs))
    novelty = fit_novelty_layer(X)
    options = ExportOptions("host", precision, features=features, grow=2 * ("t,l" in features))
    assert not verify(fresh_subject(replace(network, novelty_layer=novelty), options)).failures


def test_the_report_takes_curves(tmp_path):
    over_decades().save(tmp_path / "model.json")
    arguments = [
        "--target",
        "cortex-m0plus",
        "--precision",
        "q15",
        "--html",
        tmp_path / "page.html",
    ]
    result = rbfgen_cli("report", tmp_path / "model.json", *arguments)
    assert result.exit_code == 0, result.stderr
