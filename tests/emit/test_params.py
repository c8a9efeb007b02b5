"""Other models' numbers in one compiled export."""

import json
import os
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st

import rbfgen
from rbfgen.emit import ExportOptions, generate
from rbfgen.emit.pack import lower_like
from rbfgen.errors import CheckFailed, InputError
from rbfgen.lower import OK, OUT_OF_RANGE
from rbfgen.model import describe_columns
from rbfgen.model.curve import Curve
from rbfgen.run import Firmware
from rbfgen.verify import fresh_subject, packed_subject, verify
from tests.emit.built import PRECISIONS, STRICT
from tests.support import LAYOUTS, curved, pruned, random_network, rbfgen_cli
from tests.windows.test_push import windowed

BAD_PARAMS = -7
each_precision = pytest.mark.parametrize("precision", PRECISIONS)

# The block comes in as the first words of the row, and so lies in RAM.
IN_RAM = """
#include "model.h"
int check(const float *in, float *out);
int check(const float *in, float *out)
{
    const model_params_t *params = (const model_params_t *)(const void *)in;
    const int status = model_check_params(params);
    return status ? status : model_predict_with(params, &in[MODEL_PARAMS_BYTES / 4u], out);
}
"""


def refitted(network, X, seed=1, narrowing=1.0):
    """A model of the same shape with other centres, widths, weights and ranges."""
    rng, layer = np.random.default_rng(seed), network.layer
    widths = layer.inverse_widths * narrowing * rng.uniform(0.7, 1.4, layer.inverse_widths.shape)
    centers = layer.centers + rng.normal(0, 0.1, layer.centers.shape)
    X = X.mean(axis=0) + (X - X.mean(axis=0)) * rng.uniform(0.9, 1.1, X.shape[1])
    other = replace(
        network,
        inputs=describe_columns(X),
        layer=replace(layer, centers=centers, inverse_widths=widths),
        weights=network.weights * rng.uniform(0.5, 2, network.weights.shape),
    )
    if not other.classes:
        other = replace(other, outputs=describe_columns(other.sums(X), prefix="y"))
    return other, X


def export(network, folder, target="host", **options):
    options = {"features": ["params"], "tolerance": 0.02, **options}
    return rbfgen.export(network, folder, target=target, **options).generated


def assert_verifies(network, folder):
    (folder / "unit.bin").write_bytes(rbfgen.pack(network, folder / "model.h"))
    subject = packed_subject(folder, network, {"name": "model"}, False, folder / "unit.bin")
    verdict = verify(subject, cflags=STRICT)
    assert verdict.failures == () and verdict.rows > 30


@settings(max_examples=15, phases=[Phase.generate])  # each builds C: too slow to shrink
@given(
    shape=st.fixed_dictionaries(
        {
            "n_inputs": st.sampled_from([1, 2, 3, 7]),
            "n_centers": st.sampled_from([1, 5, 12, 40]),
            "n_outputs": st.sampled_from([1, 3]),
            "layout": st.sampled_from(LAYOUTS),
            "head": st.sampled_from(["regression", "regression", "argmax", "binary", "vote"]),
            "n_axes": st.sampled_from([None, None, 2]),
            "linear": st.booleans(),
            "width": st.sampled_from([1.0, 0.3]),
        }
    ),
    precision=st.sampled_from(PRECISIONS),
)
def test_a_refitted_model_runs_in_the_first_ones_code(tmp_path_factory, shape, precision):
    folder, (network, X) = tmp_path_factory.mktemp("params"), random_network(**shape)
    # A random model can be all but constant, so the test is the bound and not the tolerance.
    first = export(network, folder, precision=precision, tolerance=1e3)
    unit, X = refitted(network, X)
    packed = lower_like(unit, folder / "model.h", {})
    blocks = np.tile(packed.block.words.view(np.int32), (len(X), 1))
    rows = np.hstack([blocks, X.astype(np.float32).view(np.int32)])
    firmware = Firmware(first.files | {"check.c": IN_RAM}, cflags=[*STRICT, "-O0"])
    calls = firmware.call("check", rows, unit.n_outputs, output_type=np.float32)
    assert not calls.returns.any()
    allowed = 1e-4 if packed.accuracy.bound is None else packed.accuracy.bound
    if unit.head == "vote":
        clear = (np.abs(unit.sums(X)) > allowed).all(axis=1)
        assume(clear.any())  # a pair of classes with no centre is always a tie
        assert (calls.outputs == unit.scores(X))[clear].all()
    else:
        assert (np.abs(calls.outputs - unit.scores(X)) <= allowed).all()


@pytest.mark.parametrize(
    ("target", "precision", "shape"),
    [
        ("cortex-m0plus", "q15", {"layout": "per_input"}),
        ("cortex-m4f", "float32", {}),
        ("cortex-m4", "q15", {"n_inputs": 2, "n_centers": 90, "width": 0.1}),
        ("cortex-m55", "float32", {"n_centers": 3}),
        ("avr", "q31", {"n_inputs": 1, "n_centers": 3}),
    ],
)
def test_each_targets_layout_is_packed(target, precision, shape, tmp_path):
    network, X = random_network(**{"n_inputs": 2, "n_centers": 6, **shape})
    export(network, tmp_path, target, precision=precision)
    assert_verifies(refitted(network, X)[0], tmp_path)


@each_precision
def test_other_curves_are_packed(precision, tmp_path):
    network, X = random_network(3, 5, 2)
    export(curved(network, X, (0, 2), (1,)), tmp_path, precision=precision)
    assert_verifies(curved(*refitted(network, X), (0, 2), (1,), steepness=5), tmp_path)


@each_precision
def test_other_sparse_centres_are_packed(precision, tmp_path):
    network, X = random_network(12, 5, layout="per_input")
    network = pruned(network, X, 0.15)
    generated = export(network, tmp_path, precision=precision)
    assert generated.program.body.template == "sparse"
    assert_verifies(refitted(network, X)[0], tmp_path)


@pytest.mark.parametrize("precision", ["float32", "q15"])
def test_curves_that_the_code_cannot_hold_are_refused(precision, tmp_path):
    network, X = random_network(3, 5, 2)
    export(curved(network, X, (0,), (1,)), tmp_path, precision=precision)
    for other, words in (
        (curved(network, X, (1,), (1,)), "curves on inputs"),
        (curved(network, X, (), (1,)), "curves on inputs"),
        (curved(network, X, (0,), ()), "curves on outputs"),
        (curved(network, X, (0,), (1,), cubic=True), "curves bend"),
    ):
        with pytest.raises(CheckFailed, match=words):
            rbfgen.pack(other, tmp_path / "model.h")
    knots = np.linspace(network.inputs[0].low, network.inputs[0].high, 30)
    layer = replace(
        network.layer,
        curves=[Curve(knots, knots + np.arange(30) % 2 * np.ptp(knots) / 99), None, None],
    )
    with pytest.raises(CheckFailed, match="pieces, and there is room for"):
        rbfgen.pack(replace(curved(network, X, (0,), (1,)), layer=layer), tmp_path / "model.h")

    export(network, tmp_path, precision=precision)
    for other in (curved(network, X, (0,)), curved(network, X, (), (1,))):
        with pytest.raises(CheckFailed, match="curves on"):
            rbfgen.pack(other, tmp_path / "model.h")


@pytest.mark.parametrize("precision", ["float32", "q15"])
def test_the_export_verifies_and_its_own_block_is_the_packed_one(precision, tmp_path):
    network, _ = random_network(3, 6, 2)
    generated = export(network, tmp_path, precision=precision, features="params,selftest")
    assert verify(fresh_subject(network, generated.options), cflags=STRICT).failures == ()
    content = rbfgen.pack(network, tmp_path / "model.h")
    dump = """int dump(const int32_t *in, int32_t *out)
        { __builtin_memcpy(out, &model_params, sizeof model_params); return 0; }"""
    firmware = Firmware(generated.files | {"model.c": generated.source + dump})
    assert firmware.call("dump", np.array([[0]]), len(content) // 4).outputs.tobytes() == content


@each_precision
def test_check_params_refuses_whatever_is_not_a_sound_block(precision, tmp_path):
    network, X = random_network(2, 5)
    generated = export(network, tmp_path, precision=precision)
    unit, X = refitted(network, X)
    good = np.frombuffer(rbfgen.pack(unit, tmp_path / "model.h"), np.uint8)
    rng = np.random.default_rng(0)
    flips = np.packbits(np.eye(8 * len(good), dtype=bool), axis=1)  # every bit, and then pairs
    flips = np.vstack([flips, flips[:-37] ^ flips[37:]])
    noise = rng.integers(1, 256, (500, len(good)), np.uint8) * (rng.random((500, len(good))) < 0.2)
    torn = [np.where(np.arange(len(good)) < end, good, 255) for end in range(0, len(good) - 4, 4)]
    swapped = np.frombuffer(rbfgen.pack(unit, tmp_path / "model.h", big_endian=True), np.uint8)
    others = [replace(unit, inputs=[replace(unit.inputs[0], name="p"), unit.inputs[1]])]
    others.append(random_network(2, 5, layout="per_center")[0])
    foreign = [
        np.frombuffer(generate(other, generated.options).block.to_bytes(), np.uint8)
        for other in others
    ]
    foreign = [np.resize(block, len(good)) for block in foreign]
    blocks = np.vstack([good, good ^ flips, good ^ noise, *torn, 0 * good, swapped, *foreign])
    inputs = np.tile(X[0].astype(np.float32), (len(blocks), 1))
    rows = np.hstack([blocks.astype(np.uint8).view(np.int32), inputs.view(np.int32)])
    firmware = Firmware(generated.files | {"check.c": IN_RAM})
    calls = firmware.call("check", rows, 1, output_type=np.float32)
    assert calls.returns.tolist() == [OK] + [BAD_PARAMS] * (len(blocks) - 1)
    assert calls.outputs[0, 0] == pytest.approx(unit.predict(X[:1])[0], abs=5e-3)


@each_precision
def test_ranges_are_parameters(precision, tmp_path):
    network, X = random_network(1, 5)
    middle = float(np.median(X))
    generated = export(network, tmp_path, precision=precision, ranges={"x0": (X.min(), middle)})
    firmware = Firmware(generated.files | {"check.c": IN_RAM})

    def status(**options):
        block = np.frombuffer(rbfgen.pack(network, tmp_path / "model.h", **options), np.int32)
        row = np.append(block, np.float32([middle + np.ptp(X) / 10]).view(np.int32))
        return firmware.call("check", row[None], 1).returns[0]

    assert status() == OUT_OF_RANGE
    assert status(ranges={"x0": (middle, X.max())}) == OK


@pytest.mark.parametrize(
    ("precision", "layout", "words"),
    [
        ("q15", "shared", "a distance would overflow"),
        ("q15", "per_input", "a distance would overflow"),
        ("q31", "shared", "a distance would overflow"),
        ("float32", "shared", "too narrow"),
    ],
)
def test_what_the_compiled_shifts_cannot_hold_is_refused(precision, layout, words, tmp_path):
    network, X = random_network(2, 6, layout=layout, width=2 if precision == "float32" else 0.2)
    export(network, tmp_path, precision=precision)
    with pytest.raises(CheckFailed, match=words):
        rbfgen.pack(refitted(network, X, narrowing=20)[0], tmp_path / "model.h")


def test_each_other_refusal_names_its_cause(tmp_path):
    network, X = random_network(2, 6)
    export(network, tmp_path, precision="q15")
    header = tmp_path / "model.h"
    clipping = replace(network, outputs=[replace(network.outputs[0], clips=True)])
    for other, options, words in (
        (random_network(2, 7)[0], {}, "centres: 6, and this model 7"),
        (random_network(3, 6)[0], {}, "the inputs were"),
        (refitted(network, X)[0], {"tolerance": 1e-6}, "the tolerance is"),
        (clipping, {}, "other code"),
    ):
        with pytest.raises(CheckFailed, match=words):
            rbfgen.pack(other, header, **options)
    header.write_text(header.read_text().replace('"lanes"', '"lane"'))
    with pytest.raises(InputError, match="edited"):
        rbfgen.pack(network, header)
    export(network, tmp_path, precision="q15", features=[])
    with pytest.raises(InputError, match="without --with params"):
        rbfgen.pack(network, header)
    with pytest.raises(InputError, match="no such file"):
        rbfgen.pack(network, tmp_path / "other.h")
    os.truncate(header, 257 << 20)
    with pytest.raises(InputError, match="past the limit of 256 MB"):
        rbfgen.pack(network, header)


def test_verify_finds_the_export_that_takes_a_units_block(tmp_path):
    network, X = random_network(2, 6)
    export(network, tmp_path)
    rbfgen.export(random_network(3, 2)[0], tmp_path, target="host", name="other")
    unit = refitted(network, X)[0]
    (block := tmp_path / "unit.bin").write_bytes(rbfgen.pack(unit, tmp_path / "model.h"))
    assert "model.h" in packed_subject(tmp_path, unit, {"name": "unit"}, True, block).files


def test_a_packed_model_must_have_the_compiled_window(tmp_path):
    network = windowed(32, 16, 0.2)
    export(network, tmp_path, precision="q15", tolerance=1)
    assert rbfgen.pack(replace(network, weights=network.weights * 1.1), tmp_path / "model.h")
    with pytest.raises(CheckFailed, match="cannot be packed"):
        rbfgen.pack(windowed(32, 8, 0.2), tmp_path / "model.h")


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    network, X = random_network(2, 6)
    network.save("pump.json")
    refitted(network, X)[0].save("unit.json")
    rbfgen_cli("export", "pump.json", "--target", "host", "--precision", "q15", "--with", "params")
    pack = ("pack", "unit.json", "--like", "pump.h", "-o")
    assert "Wrote unit.bin" in rbfgen_cli(*pack, "unit.bin").stdout
    result = json.loads(rbfgen_cli(*pack, "unit.bin", "--json").stdout)
    assert result["bytes"] == (tmp_path / "unit.bin").stat().st_size
    assert result["max_error"][0] < result["guaranteed_bound"][0]
    assert rbfgen_cli(*pack, "pump.json").exit_code == 2 and rbfgen.load("pump.json")

    source = ("--source", ".", "--params", "unit.bin")
    assert rbfgen_cli("verify", "unit.json", *source).exit_code == 0
    assert "another model" in rbfgen_cli("verify", "pump.json", *source).stderr
    assert "needs --source" in rbfgen_cli("verify", "unit.json", *source[2:]).stderr
    code = tmp_path / "pump.c"
    code.write_text(code.read_text().replace("params->starts[0]", "pump_params.starts[0]"))
    assert "does not agree" in rbfgen_cli("verify", "unit.json", *source).stderr
    (tmp_path / "unit.bin").write_bytes((tmp_path / "unit.bin").read_bytes()[:-4])
    assert "damaged" in rbfgen_cli("verify", "unit.json", *source).stderr


@each_precision
def test_without_the_option_nothing_is_added(precision):
    generated = generate(random_network()[0], ExportOptions(precision=precision))
    for text in generated.files.values():
        assert "_with" not in text and "signature" not in text and "choices" not in text


@pytest.mark.parametrize("precision", ["float32", "q15"])
def test_a_block_holds_curves_and_sparse_lists(precision, tmp_path):
    dense, X = random_network(20, 6, 2, layout="per_input")
    network = curved(pruned(dense, X, 0.06), X, inputs=(0, 3), outputs=(1,), steepness=3)
    body = export(network, tmp_path, precision=precision, target="cortex-m0plus").program.body
    assert body.template == "sparse"
    bent = [
        c and replace(c, values=c.values + 0.01 * np.ptp(c.values)) for c in network.layer.curves
    ]
    other = replace(
        network, weights=network.weights * 0.9, layer=replace(network.layer, curves=bent)
    )
    assert_verifies(other, tmp_path)
    fuller = replace(pruned(dense, X, 0.2).layer, curves=network.layer.curves)
    with pytest.raises(CheckFailed, match="other inputs or classes"):
        rbfgen.pack(replace(network, layer=fuller), tmp_path / "model.h")


def test_a_block_keeps_the_numbers_of_the_categories(tmp_path):
    def with_words(*words):
        network, _ = random_network(1)
        return replace(network, inputs=[replace(network.inputs[0], categories=words)])

    export(with_words("eco", "max"), tmp_path)
    assert rbfgen.pack(with_words("eco", "max"), tmp_path / "model.h")
    with pytest.raises(CheckFailed, match="categories"):
        rbfgen.pack(with_words("max", "eco"), tmp_path / "model.h")
