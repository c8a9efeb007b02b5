"""--form table: the C against its reference, the error allowed, the bound, and monotony."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from rbfgen.emit import ExportOptions, generate
from rbfgen.emit.generate import generate_anyway
from rbfgen.errors import CheckFailed, InputError
from rbfgen.lower import OK, OUT_OF_RANGE
from rbfgen.model import Column, Layer, Network, describe_columns
from rbfgen.model.bases import BASES
from rbfgen.model.curve import Curve
from rbfgen.model.novelty import fit_novelty_layer
from rbfgen.model.provenance import TrainedFor
from rbfgen.model.specification import ErrorLimit
from rbfgen.verify import fresh_subject, verify
from tests.emit.built import PRECISIONS, assert_agrees, build
from tests.emit.test_misra import findings_beyond_the_deviations
from tests.support import random_network, rbfgen_cli


def table(network, precision="q15", **options):
    return generate(network, ExportOptions(precision=precision, form="table", **options))


def specified(network, *limits):
    return replace(network, trained_for=TrainedFor(form="table", table_errors=limits))


def errors_through_each_port(program, rows):
    """With the model's values. An integer input is taken as exact."""
    for port in program.ports:
        words = port.nearest_words(rows)
        raw = words / port.input_scales if port.is_exact else rows
        exact = program.head.exact(program.network.sums(raw)).outputs
        yield np.abs(program.run(port, words).outputs / port.output_scales - exact), exact


def dense_rows(program, count=20_000):
    low, high = program.ranges.inputs.T
    return np.vstack([np.random.default_rng(0).uniform(low, high, (count, len(low))), low, high])


def knee(n_inputs, n_outputs=1, monotone=0, dip=0.0):
    """Rises steeply at one place along the first input, and is nearly flat elsewhere."""
    steps = Curve(
        np.array([0.0, 300, 340, 4095]), np.array([0, 0.1, 0.9, 1]), np.array([3e-4, 7e-4, 5e-5, 0])
    )
    centers = np.array([[1.0, 0.3, 0.6], [0.05, 0.5, 0.5]])[:, :n_inputs]
    widths = np.array([[2.0, 1.5, 1], [30, 1, 1]])[:, :n_inputs]
    scale = np.array([1, 0.1, 0.1])[:n_inputs]
    layer = Layer(0 * scale, scale, centers, widths, curves=(steps, None, None)[:n_inputs])
    inputs = [Column("adc", 0, 4095, True, (0, 4095), monotone=monotone)]
    inputs += [Column(name, 0, 10, False, (0, 10)) for name in "ab"[: n_inputs - 1]]
    sign = monotone or 1
    weights = sign * np.outer([100, -dip], np.arange(1, n_outputs + 1))
    outputs = [Column(f"y{k}", *sorted([0, sign * 100 * (k + 1)])) for k in range(n_outputs)]
    return Network(inputs, layer, weights, np.zeros(n_outputs), outputs)


def decades():
    """An input over five decades, and an output over three."""
    knots = np.logspace(0, 5, 16)
    logarithm = Curve(knots, np.log(knots), 1 / knots)
    power = Curve(*(np.linspace(-1, 8, 19), *[np.exp(np.linspace(-1, 8, 19))] * 2))
    layer = Layer(np.zeros(1), np.ones(1), np.array([[5.0]]), np.ones((1, 1)), curves=(logarithm,))
    inputs, outputs = [Column("ohm", 1, 1e5, accepted=(1, 1e5))], [Column("lux", 1, 1000)]
    return Network(inputs, layer, [[0.4]], [0.0], outputs, linear=[[0.6]], output_curves=(power,))


CASES = {
    "pieces": lambda: (knee(1), 3e-4),
    "pieces of three outputs": lambda: (knee(1, 3), 1e-3),
    "even cells": lambda: (random_network(2, n_outputs=2)[0], 5e-3),
    "free knots": lambda: (knee(2), 2e-3),
    "three inputs": lambda: (knee(3, 2), 3e-2),
    "monotone": lambda: (knee(2, monotone=-1), 5e-3),
}


@pytest.mark.parametrize(
    ("case", "precision", "target"),
    [
        *((case, precision, "host") for case in CASES for precision in PRECISIONS),
        ("pieces", "q15", "avr"),
        ("three inputs", "q15", "avr"),
        ("monotone", "float32", "avr"),
        ("pieces of three outputs", "q31", "cortex-m0plus"),
        ("free knots", "float32", "cortex-m4f"),
        ("even cells", "q15", "riscv32"),
    ],
)
def test_the_c_matches_its_reference_and_the_tolerance_holds_everywhere(case, precision, target):
    network, tolerance = CASES[case]()
    generated, firmware = build(
        network, target, precision=precision, form="table", tolerance=tolerance
    )
    assert_agrees(generated, firmware, count=400 if target == "host" else 24)
    spans = [column.span for column in network.outputs]
    for errors, _ in errors_through_each_port(generated.program, dense_rows(generated.program)):
        assert (errors <= tolerance * np.array(spans)).all()
        assert (errors <= generated.accuracy.bound).all()


@settings(max_examples=8, deadline=None, derandomize=True, phases=[Phase.generate])
@given(
    st.integers(1, 2),
    st.sampled_from(sorted(BASES)),
    st.sampled_from(PRECISIONS),
    st.sampled_from([2e-3, 2e-2]),
    st.integers(0, 1000),
)
def test_the_bound_holds_on_random_networks(n_inputs, basis, precision, tolerance, seed):
    shape = {"basis": basis, "layout": "per_input", "linear": True, "seed": seed}
    network, _ = random_network(n_inputs, 6, 2, **shape)
    generated = table(network, precision, tolerance=tolerance)
    for errors, _ in errors_through_each_port(generated.program, dense_rows(generated.program)):
        assert (errors <= generated.accuracy.bound).all()
    assert (generated.accuracy.bound <= [3 * tolerance * c.span for c in network.outputs]).all()


def test_the_bound_sees_a_spike_that_lies_between_the_samples():
    network = knee(2)
    layer = replace(network.layer, inverse_widths=np.array([[2, 1.5], [3e4, 3e4]]))
    network = replace(network, layer=layer, weights=[[100], [20]])
    generated = generate_anyway(network, ExportOptions(precision="q15", form="table"))
    ((error, _), _) = errors_through_each_port(generated.program, layer.untransform(layer.centers))
    assert 15 < error[1] <= generated.accuracy.bound


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_relative_error_holds_across_decades(precision):
    program = table(specified(decades(), ErrorLimit(2e-3, True)), precision).program
    for errors, exact in errors_through_each_port(program, np.logspace(0, 5, 50_000)[:, None]):
        assert (errors <= 2e-3 * exact).all()
    assert sum(each.size for each in program.body.tables()) < 600


def test_the_specification_takes_the_tolerances_place():
    assert table(specified(knee(1), ErrorLimit(5.0))).accuracy.max_error > 1
    fine = table(specified(knee(1), ErrorLimit(2e-3)))
    every_input = np.arange(4096.0)[:, None]
    assert all(e.max() <= 2e-3 for e, _ in errors_through_each_port(fine.program, every_input))
    with pytest.raises(CheckFailed, match=r"'y0'.*rounding"):
        table(specified(knee(1), ErrorLimit(2e-3)), scales={"y0": 100})


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(("n_inputs", "direction"), [(1, 1), (1, -1), (2, 1)])
def test_monotone_to_the_last_bit_though_the_network_dips(precision, n_inputs, direction):
    network = knee(n_inputs, monotone=direction, dip=3.4 if n_inputs == 1 else 2.6)
    along = np.linspace(-5, 4100, 60_000)
    rows = np.column_stack([along, np.full(len(along), 4.0)])[:, :n_inputs]
    assert (direction * np.diff(network.predict(rows)) < 0).any()
    options = {"precision": precision, "form": "table", "tolerance": 0.006}
    generated, firmware = build(network, cflags=["-O3", "-ffp-contract=fast"], **options)
    for port in generated.program.ports:
        outputs = firmware.call(f"model_predict{port.suffix}", port.nearest_words(rows), 1).outputs
        assert (direction * np.diff(outputs[:, 0]) >= 0).all()
    assert "to the last bit" in " ".join(generated.header.replace("*", "").split())


@pytest.mark.parametrize("n_inputs", [1, 2])
def test_the_proof_of_monotony_can_fail(n_inputs):
    stored = table(knee(n_inputs, dip=20), tolerance=1e-3).program.body.table
    assert not stored.is_monotone([1, 0][:n_inputs])


def test_outputs_beyond_their_range_are_held_and_reported():
    network = knee(1)
    for clips, status in ((False, OUT_OF_RANGE), (True, OK)):
        outputs = [replace(network.outputs[0], accepted=(0, 60), clips=clips)]
        generated, firmware = build(
            replace(network, outputs=outputs), precision="q15", form="table"
        )
        calls = firmware.call("model_predict_fixed", np.array([[0], [4000]]), 1)
        assert calls.returns.tolist() == [OK, status]
        assert calls.outputs[1, 0] == 60 * generated.program.output_scales[0]


@pytest.mark.parametrize(
    ("shape", "precision", "target"),
    [
        ({"n_inputs": 1, "width": 0.3}, "q15", "cortex-m0plus"),
        ({"n_inputs": 2, "n_outputs": 3, "head": "argmax"}, "q31", "host"),
        ({"n_inputs": 2, "n_outputs": 3, "head": "vote"}, "float32", "host"),
    ],
)
def test_verify_passes_with_the_features(shape, precision, target, tmp_path):
    network, X = random_network(**shape)
    network = replace(network, novelty_layer=fit_novelty_layer(X))
    options = ExportOptions(target, precision, form="table", features="batch,novelty,selftest")
    assert not verify(fresh_subject(network, options)).failures
    assert not findings_beyond_the_deviations(generate(network, options), tmp_path)


def test_refusals_name_their_cause():
    for feature in ("learn", "gradient", "params"):
        with pytest.raises(InputError, match=f"--with {feature} needs the centres"):
            table(knee(1), "float32", features=feature)
    with pytest.raises(InputError, match="1 to 3 inputs, and this one uses 4"):
        table(random_network(4)[0])
    with pytest.raises(InputError, match=r"monotone in 'adc'.*--form table"):
        generate(knee(1, monotone=1), ExportOptions())
    with pytest.raises(InputError, match="without --monotone, or leave out params"):
        table(knee(1, monotone=1), "float32", features="params")
    with pytest.raises(CheckFailed, match="to be monotone in 'adc'"):
        table(knee(1, monotone=1, dip=20))
    with pytest.raises(CheckFailed, match="no table of a size"):
        table(random_network(3, width=0.2)[0], "q31", tolerance=1e-5)


def test_the_commands_follow_the_form(tmp_path):
    model = tmp_path / "knee.json"
    knee(1).save(model)
    chip = ["--target", "cortex-m0plus", "--precision", "q15"]
    assert rbfgen_cli("export", model, *chip, "--form", "table", "-o", tmp_path).exit_code == 0
    assert "as a table of" in (tmp_path / "knee.h").read_text()
    verified = json.loads(rbfgen_cli("verify", model, *chip, "--source", tmp_path, "--json").stdout)
    specified(knee(1), ErrorLimit(0.5)).save(model)
    reported = rbfgen_cli("report", model, *chip, "--json").stdout
    assert f'"flash": {verified["flash"]}' in json.dumps(json.loads(reported))


def test_a_narrow_centre_between_the_lattices_points_is_followed():
    network, X = random_network(3, 3, layout="per_center", width=3)
    layer, weights = network.layer, network.weights.copy()
    centers, inverse_widths = layer.centers.copy(), layer.inverse_widths.copy()
    centers[0], inverse_widths[0] = (0.13, -0.21, 0.3), 12.0
    weights[0] = -0.03 * network.outputs[0].span
    layer = replace(layer, centers=centers, inverse_widths=inverse_widths)
    network = replace(network, layer=layer, weights=weights)
    network = replace(network, outputs=describe_columns(network.sums(X), prefix="y"))
    generated = generate_anyway(network, ExportOptions("generic", form="table", tolerance=0.02))
    peak = network.layer.offset + network.layer.centers[:1] / network.layer.scale
    error = np.abs(generated.program.run_float(peak).outputs - network.sums(peak)).item()
    assert error <= 0.02 * network.outputs[0].span
