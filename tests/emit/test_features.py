"""The optional functions, each against its Python counterpart."""

import re
from dataclasses import replace

import numpy as np
import pytest

from rbfgen.emit import FEATURES, ExportOptions, generate
from rbfgen.errors import InputError
from rbfgen.lower import INVALID_INPUT, OK, OUT_OF_RANGE
from rbfgen.model import BASES, describe_columns
from rbfgen.model.novelty import fit_novelty_layer
from rbfgen.model.series import lagged_names
from rbfgen.run import Firmware
from tests.emit.built import PRECISIONS, build, float_rows, whole_rows
from tests.support import LAYOUTS, random_network

each_precision = pytest.mark.parametrize("precision", PRECISIONS)
each_place = pytest.mark.parametrize("target", ["host", "cortex-m0plus", "cortex-m4f", "avr"])
BAD_TABLE, BAD_ANSWER, WARMING_UP = -5, -6, -4


def shim(body, word="float"):
    signature = f"int shim(const {word} *in, {word} *out)"
    return {"shim.c": f'#include "model.h"\n{signature};\n{signature}\n{{\n{body}\n}}\n'}


def familiar_network(*shape, **options):
    network, X = random_network(*shape, **options)
    return replace(network, novelty_layer=fit_novelty_layer(X[:45])), X


@each_precision
def test_a_feature_that_is_not_asked_for_adds_nothing(precision):
    source = generate(familiar_network()[0], ExportOptions(precision=precision)).source
    assert not re.search("batch|proba|novelty|familiar|learn|gradient|selftest|history", source)


@each_precision
@each_place
def test_batch_is_predict_for_each_row(target, precision):
    network, X = random_network(2, 5, 2)
    body = """int statuses[3];
        const int first = model_predict_batch(in, out, statuses, 3u);
        for (int i = 0; i < 3; i++) { out[6 + i] = (float)statuses[i]; }
        return first + 10 * model_predict_batch(in, out, NULL, 1u)
            + model_predict_batch(NULL, NULL, NULL, 0u);"""
    _, firmware = build(network, target, precision=precision, features=["batch"], extra=shim(body))
    rows = np.array([X[0], [1e30, X[1, 1]], [np.nan, 0]])
    calls = firmware.call("shim", rows.reshape(1, -1), 9)
    single = firmware.call("model_predict", rows, 2)
    assert calls.returns.tolist() == [OUT_OF_RANGE]
    assert calls.outputs[0].tolist() == [*single.outputs.ravel(), OK, OUT_OF_RANGE, INVALID_INPUT]


@each_precision
@each_place
@pytest.mark.parametrize(("head", "gain"), [("argmax", 1), ("binary", 1), ("argmax", 1e4)])
def test_probabilities_match_and_sum_to_one(head, gain, target, precision):
    network, X = random_network(2, 6, 4, head=head)
    network = replace(network, weights=network.weights * gain, bias=network.bias * gain)
    _, firmware = build(network, target, precision=precision, features=["proba"])
    rows = np.vstack([X[:8], [np.nan, 0]])
    calls = firmware.call("model_predict_proba", rows, network.n_outputs)
    assert calls.returns.tolist() == [OK] * 8 + [INVALID_INPUT]
    np.testing.assert_allclose(calls.outputs.sum(axis=1), 1, atol=1e-6)
    tolerance = 1e-3 if precision == "q15" else 1e-5
    np.testing.assert_allclose(calls.outputs[:8], network.predict_proba(X[:8]), atol=tolerance)
    np.testing.assert_allclose(calls.outputs[8], 1 / network.n_outputs, atol=1e-6)


@each_precision
@each_place
def test_novelty_matches(target, precision):
    network, _ = familiar_network(3, 6)
    generated, firmware = build(network, target, precision=precision, features=["novelty"])
    rows = float_rows(generated.program, 12)
    calls = firmware.call("model_novelty", rows, 1)
    expected = network.novelty(rows[:-3])
    expected[-2:] = np.maximum(expected[-2:], 1.001)  # beyond a range is always novel
    assert expected.min() < 1 < expected.max()
    np.testing.assert_allclose(calls.outputs[:-3, 0], expected, rtol=5e-3, atol=5e-3)
    assert calls.returns[-5:].tolist() == [OUT_OF_RANGE] * 2 + [INVALID_INPUT] * 2 + [OUT_OF_RANGE]
    assert (calls.outputs[-3:] == np.float32(1e20 if precision == "float32" else 1e6)).all()
    if port := generated.program.integer_port:
        rows = whole_rows(generated.program, 12)
        calls = firmware.call("model_novelty_fixed", rows, 1)
        scored = generated.extras.novelty.run(port, rows)
        assert calls.outputs[:, 0].tolist() == scored.scores.tolist()
        assert calls.returns.tolist() == scored.statuses.tolist()


@pytest.mark.parametrize("target", ["host", "cortex-m4f", "avr"])
@pytest.mark.parametrize(
    "shape",
    [{"layout": layout, "n_inputs": 6} for layout in LAYOUTS]
    + [{"basis": basis, "linear": True} for basis in BASES]
    + [
        {"n_inputs": 5, "n_axes": 2, "linear": True},
        {"n_inputs": 2, "n_centers": 90, "width": 0.1},
    ],
    ids=str,
)
def test_gradient_matches_finite_differences(shape, target):
    network, X = random_network(**{"n_centers": 7, "n_outputs": 2, **shape})
    extra = shim("return model_gradient(in, out, &out[MODEL_N_OUTPUTS]);")
    _, firmware = build(network, target, features=["gradient"], extra=extra)
    rows, spread = X[:6], X.std(axis=0)
    calls = firmware.call("shim", np.vstack([rows, rows[0] * np.nan]), 2 + 2 * network.n_inputs)
    assert calls.returns.tolist() == [OK] * 6 + [INVALID_INPUT]
    assert not calls.outputs[6].any()
    np.testing.assert_allclose(calls.outputs[:6, :2], network.scores(rows), atol=2e-4)
    steps = np.diag(1e-5 * spread)
    differences = (
        np.dstack([network.scores(rows + h) - network.scores(rows - h) for h in steps]) / 2e-5
    )
    jacobians = calls.outputs[:6, 2:].reshape(differences.shape) * spread
    np.testing.assert_allclose(jacobians, differences, atol=1e-4 * np.abs(differences).max())
    np.testing.assert_allclose(network.jacobian(rows) * spread, differences, atol=1e-5)


@each_precision
@each_place
def test_step_keeps_the_history(target, precision):
    network, _ = random_network(6, 5)
    log = np.random.default_rng(0).uniform(-2, 2, (12, 2))
    layer = replace(network.layer, offset=np.zeros(6), scale=np.ones(6))
    inputs = describe_columns(np.array([[-2.5] * 6, [2.5] * 6]), lagged_names(["u", "y"], 3))
    outputs = describe_columns(np.array([[-9.5], [9.5]]), ["y"])
    network = replace(network, layer=layer, inputs=inputs, outputs=outputs, lags=3)
    body = "static model_history_t past; if (in[0] > 50.0f) { model_forget(&past); return 1; }"
    extra = shim(body + " return model_step(&past, in, out);")
    generated, firmware = build(network, target, precision=precision, extra=extra)
    expected = network.predict(np.hstack([log[2:], log[1:-1], log[:-2]]))
    log[6, 0] = np.nan
    calls = firmware.call("shim", np.vstack([log, [99, 0], log[0]]), 1)
    good = [OK] * 4 + [INVALID_INPUT] * 3 + [OK] * 3
    assert calls.returns.tolist() == [WARMING_UP] * 2 + good + [1, WARMING_UP]
    np.testing.assert_allclose(calls.outputs[2:12, 0], expected * np.equal(good, OK), atol=5e-3)
    if precision != "float32":  # an output can go straight back into a sample
        scales = generated.program.input_scales.reshape(3, 2)
        assert (scales == scales[0]).all() and scales[0, 1] == generated.program.output_scales[0]


@each_precision
@pytest.mark.parametrize("target", ["host", "cortex-m0plus", "cortex-m4f", "cortex-m55", "avr"])
@pytest.mark.parametrize("head", ["regression", "vote"])
def test_selftest_passes_a_sound_build(head, target, precision):
    network, X = familiar_network(3, 7, 3, head=head)
    _, firmware = build(
        network, target, precision=precision, features=["selftest", "novelty"], cflags=["-Ofast"]
    )
    assert firmware.call("model_selftest", X[:1]).returns.tolist() == [OK]


@each_precision
def test_selftest_catches_every_flipped_bit_of_every_table(precision):
    network, X = familiar_network(3, 6, 2, linear=True, n_axes=2)
    features = [name for name in FEATURES if name not in ("proba", "gradient", "params")]
    generated = generate(
        network, ExportOptions(precision=precision, features=features, section=".flipped")
    )
    tables = re.findall(r"^static const \w+ (\w+)\[", generated.source, re.MULTILINE)
    # The tables stay const to the compiler, while the assembler makes their section writable.
    source = generated.source.replace('".flipped"', r'".flipped,\"aw\" #"')
    source += (
        "int flip(const float *unused, float *count)\n{\n    int missed = 0;\n    *count = 0;\n"
    )
    for table in tables:
        source += f"""for (unsigned bit = 0; bit < 8 * sizeof {table}; bit++) {{
            volatile unsigned char *volatile byte = (unsigned char *){table} + bit / 8;
            *byte ^= 1 << bit % 8;
            missed += model_selftest() != MODEL_BAD_TABLE;
            *byte ^= 1 << bit % 8;
            *count += 1;
        }}\n"""
    source += "return missed + (model_selftest() != MODEL_OK);\n}\n"
    calls = Firmware({"model.h": generated.header, "model.c": source}).call("flip", X[:1], 1)
    assert len(tables) > 10 and calls.outputs[0, 0] > 4000
    assert calls.returns.tolist() == [0]


@each_precision
def test_selftest_catches_wrong_code(precision):
    network, X = random_network()
    generated = generate(network, ExportOptions(precision=precision, features=["selftest"]))
    source = generated.source.replace("output[0] = ", "output[0] = 1 + ")
    firmware = Firmware({"model.h": generated.header, "model.c": source})
    assert firmware.call("model_selftest", X[:1]).returns.tolist() == [BAD_ANSWER]


@pytest.mark.parametrize(
    ("shape", "options", "words"),
    [
        ({}, {"features": ["proba"]}, "no class probabilities"),
        ({"head": "vote"}, {"features": ["proba"]}, "no class probabilities"),
        ({}, {"features": ["novelty"]}, "does not describe its training data"),
        ({"head": "binary"}, {"features": ["gradient"]}, "for regressors"),
        ({"head": "binary"}, {"features": ["learn"]}, "--grow N"),
        ({}, {"features": ["gradient"], "precision": "q15"}, "needs --precision float32"),
        ({}, {"features": ["learn"], "grow": 2, "precision": "q31"}, "needs --precision float32"),
        ({}, {"grow": 2}, "need --with learn"),
        ({}, {"features": ["warp"]}, "unknown feature"),
        ({}, {"features": ["learn"], "grow": 10**9}, "a state of"),
        ({"n_centers": 900}, {"features": ["learn"], "learn_method": "rls"}, "a state of"),
        (
            {"n_centers": 90},
            {"features": ["learn"], "learn_method": "rls", "forgetting": 0.9},
            "too few",
        ),
    ],
)
def test_what_cannot_be_done_is_refused_clearly(shape, options, words):
    with pytest.raises(InputError, match=words):
        generate(random_network(**shape)[0], ExportOptions(tolerance=0.05, **options))


@pytest.mark.parametrize(("n_inputs", "n_outputs"), [(2, 3), (3, 1), (2, 2)])
def test_a_batch_may_write_over_its_inputs(n_inputs, n_outputs):
    network, X = random_network(n_inputs, 5, n_outputs)
    body = """for (int i = 0; i < 5 * MODEL_N_INPUTS; i++) { out[i] = in[i]; }
        return model_predict_batch(out, out, NULL, 5u);"""
    _, firmware = build(network, features=["batch"], extra=shim(body))
    rows = X[:5].copy()
    rows[1, 0], rows[3, 0] = 1e30, np.nan
    calls = firmware.call("shim", rows.reshape(1, -1), 15)
    single = firmware.call("model_predict", rows, n_outputs)
    assert calls.returns.tolist() == [OUT_OF_RANGE]
    assert calls.outputs[0, : 5 * n_outputs].tolist() == single.outputs.ravel().tolist()
