"""Learning on the device, against rbfgen.Learner and the integer reference."""

import numpy as np
import pytest

import rbfgen
from rbfgen.emit import ExportOptions, generate
from rbfgen.errors import InputError
from rbfgen.lower import INVALID_INPUT, OK, OUT_OF_RANGE
from rbfgen.lower.fixed.learning import FixedLearner
from rbfgen.run import Firmware
from tests.emit.built import PRECISIONS
from tests.emit.device import DAMAGE, DUMP, GRADIENT, LEARN, PREDICT, RESET, RESTORE, SEAL, Device
from tests.emit.sanitised import run_sanitised
from tests.support import LAYOUTS, random_network, rbfgen_cli

INVALID_STATE = -3
RULES = [{}, {"learn_method": "rls"}, {"learn_method": "rls", "forgetting": 1.0}, {"grow": 5}]
EVERY_WAY = [{"precision": "q15"}, {"precision": "q31"}, *RULES]
SHAPES = [
    {
        "n_inputs": 3,
        "n_centers": 7,
        "n_outputs": 2,
        "layout": "per_input",
        "linear": True,
        "width": 0.6,
    },
    {"n_inputs": 2, "n_centers": 61, "width": 0.08},
]


def drifted(network, X):
    spans = np.array([column.span for column in network.outputs])
    middle = network.scores(X).mean(axis=0)
    return middle + 0.9 * (network.scores(X) - middle) + 0.08 * spans, spans


@pytest.mark.parametrize("target", ["host", "cortex-m4f"])
@pytest.mark.parametrize("shape", SHAPES, ids=["wide", "narrow"])
@pytest.mark.parametrize("rule", RULES, ids=str)
def test_float_learning_matches_python(rule, shape, target):
    network, X = random_network(**shape)
    y, spans = drifted(network, X)
    device = Device(network, target, features=["gradient"], **rule)
    size = network.n_outputs * (1 + network.n_inputs)
    (statuses, _), (_, outputs), (_, both) = device.run(
        (LEARN, X[:60], y[:60]), (PREDICT, X[40:90]), (GRADIENT, X[40:90]), n_outputs=size
    )
    learned = (
        rbfgen.Learner(network, device.generated.options.learning_rule)
        .learn(X[:60], y[:60])
        .network
    )
    assert not statuses.any()
    assert (learned.n_centers > network.n_centers) == ("grow" in rule)
    expected = np.clip(learned.scores(X[40:90]), *device.generated.program.ranges.outputs.T)
    for values in (outputs, both):
        assert (np.abs(values[:, : network.n_outputs] - expected) < 1e-3 * spans).all()
    slopes = learned.jacobian(X[40:90]) * X.std(axis=0)
    actual = both[:, network.n_outputs :].reshape(slopes.shape) * X.std(axis=0)
    np.testing.assert_allclose(actual, slopes, atol=3e-3 * np.abs(slopes).max())


@pytest.mark.parametrize("target", ["host", "cortex-m0", "cortex-m4", "riscv32", "avr"])
@pytest.mark.parametrize("shape", SHAPES, ids=["wide", "narrow"])
@pytest.mark.parametrize("precision", ["q15", "q31"])
def test_fixed_learning_gives_the_references_bits(precision, shape, target):
    network, X = random_network(**{**shape, "n_centers": min(shape["n_centers"], 37)})
    device = Device(network, target, integers=True, precision=precision)
    program = device.generated.program
    rows = program.whole_inputs(X[:40])
    targets = np.rint(drifted(network, X)[0][:30] * program.output_scales).astype(int)
    targets[5, 0] = 2**31 - 1
    (statuses, _), (returns, outputs) = device.run((LEARN, rows[:30], targets), (PREDICT, rows))
    reference = FixedLearner(program, device.learning.numbers)
    assert statuses.tolist() == [
        reference.learn(*sample) for sample in zip(rows, targets, strict=False)
    ]
    assert statuses[5] == OUT_OF_RANGE
    expected = reference.predict(rows)
    assert (
        outputs.tolist() == expected.outputs.tolist()
        and returns.tolist() == expected.statuses.tolist()
    )


@pytest.fixture(scope="module")
def sensor():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (6500, 2))
    truth = 50 + 10 * np.sin(2 * X[:, 0]) + 3 * X[:, 1] ** 2
    noise = rng.normal(0, 0.05, len(X))
    network = (
        rbfgen.RBFRegressor(n_centers=12, random_state=0)
        .fit(X[:1000], (truth + noise)[:1000])
        .network_
    )
    return network, X, truth, noise


@pytest.mark.parametrize("options", EVERY_WAY, ids=str)
def test_learning_removes_nine_tenths_of_a_drift(options, sensor):
    network, X, truth, noise = sensor
    after = 51.5 + 1.1 * (truth - 50)  # the sensor's gain and offset have moved
    _, (_, outputs) = Device(network, **options).run(
        (LEARN, X[1000:6000], (after + noise)[1000:6000]), (PREDICT, X[6000:])
    )
    before, stale, learned = (
        np.sqrt(np.mean(np.square(predicted - wanted[6000:])))
        for predicted, wanted in (
            (network.predict(X[6000:]), truth),
            (network.predict(X[6000:]), after),
            (outputs[:, 0], after),
        )
    )
    assert learned - before < 0.1 * (stale - before)


def test_an_output_of_several_decades_learns_through_its_curve():
    X = np.random.default_rng(0).uniform(-1, 1, (400, 1))
    y = np.exp(4 * X[:, 0])
    model = rbfgen.RBFRegressor(6, method="classic", n_init=1).fit(X[:100], y[:100])
    assert model.network_.output_curves
    _, (_, outputs) = Device(model.network_, precision="q15").run(
        (LEARN, X[:300], 0.7 * y[:300]), (PREDICT, X[300:])
    )
    in_python = model.partial_fit(X[:300], 0.7 * y[:300]).predict(X[300:])
    for learned in (outputs[:, 0], in_python):
        assert np.median(np.abs(learned / (0.7 * y[300:]) - 1)) < 0.03


@pytest.mark.parametrize("options", EVERY_WAY, ids=str)
def test_a_refused_sample_leaves_the_state_as_it_was(options):
    network, X = random_network(2, 6)
    y = drifted(network, X)[0]
    bad_inputs = np.array([[np.nan, X[0, 1]], [1e30, X[0, 1]], X[0], X[0]])
    _, (_, before), (statuses, _), (_, after) = Device(network, **options).run(
        (LEARN, X[:5], y[:5]),
        (DUMP,),
        (LEARN, bad_inputs, [y[0, 0], y[0, 0], np.nan, 1e30]),
        (DUMP,),
    )
    assert statuses.tolist() == [INVALID_INPUT, OUT_OF_RANGE] * 2
    assert before.tobytes() == after.tobytes()


@pytest.mark.parametrize("precision", PRECISIONS)
def test_only_nearby_centres_change_and_small_errors_count(precision):
    network, X = random_network(2, 200, width=0.05)
    device = Device(network, precision=precision)
    target = network.scores(X[:1]) + 2e-3 * network.outputs[0].span
    (_, before), _, (_, after) = device.run((DUMP,), (LEARN, X[:1], target), (DUMP,))
    changed = before.view(np.uint32)[0, 2:203] != after.view(np.uint32)[0, 2:203]
    assert 1 < changed.sum() < 40


@pytest.mark.parametrize("options", EVERY_WAY, ids=str)
def test_a_sealed_state_is_restored_and_a_damaged_one_is_not(options):
    network, X = random_network(2, 6, width=0.5)
    device = Device(network, "cortex-m4f", **options)
    last_byte = [[device.learning.saved_bytes - 1]]
    steps = [
        (PREDICT, X[:3]),
        (LEARN, X[:9], drifted(network, X)[0][:9]),
        (PREDICT, X[:3]),
        (SEAL,),
    ]
    steps += [
        (RESET,),
        (RESTORE,),
        (PREDICT, X[:3]),
        (DAMAGE, last_byte),
        (RESTORE,),
        (PREDICT, X[:3]),
    ]
    results = device.run(*steps)
    fresh, learned, restored, fallen_back = (results[step][1].tolist() for step in (0, 2, 6, 9))
    assert (results[5][0][0], results[8][0][0]) == (OK, INVALID_STATE)
    assert fresh == fallen_back != learned == restored
    np.testing.assert_allclose(fresh, network.scores(X[:3]), atol=3e-3)
    never_reset = device.firmware.call("device", device.rows(LEARN, X[:1], [0]), 1)
    assert never_reset.returns.tolist() == [INVALID_STATE]


@pytest.mark.parametrize("shape", SHAPES, ids=["wide", "narrow"])
@pytest.mark.parametrize("options", EVERY_WAY, ids=str)
def test_a_state_reads_back_as_a_model(options, shape, tmp_path):
    network, X = random_network(**shape)
    y, spans = drifted(network, X)
    device = Device(network, **options)
    _, _, (size, dump), (_, outputs) = device.run(
        (LEARN, X[:50], y[:50]), (SEAL,), (DUMP,), (PREDICT, X)
    )
    assert size[0] == device.learning.size
    assert f"takes {size[0]} bytes" in " ".join(device.generated.header.replace("*", "").split())
    model, header, state, new = (
        tmp_path / name for name in ("a.json", "model.h", "state.bin", "b.json")
    )
    network.save(model)
    header.write_text(device.generated.header)
    state.write_bytes(dump.tobytes())
    assert rbfgen_cli("readback", model, state, "--header", header, "-o", new).exit_code == 0
    expected = np.clip(rbfgen.load(new).scores(X), *device.generated.program.ranges.outputs.T)
    assert (np.abs(outputs[:, : network.n_outputs] - expected) < 2e-3 * spans).all()

    raw = dump.tobytes()
    for bad, words in (
        (raw[:8], "bytes"),
        (bytes(4) + raw[4:], "another model"),
        (raw[:8] + bytes(4) + raw[12:], "checksum"),
    ):
        with pytest.raises(InputError, match=words):
            rbfgen.readback(network, header, bad)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("precision", ["q15", "q31"])
def test_driving_the_weights_to_their_limits_overflows_nothing(precision, layout):
    network, _ = random_network(2, 40, 2, layout=layout, linear=True, width=3)
    run_sanitised(network, precision, learn=True)


MILLION = """
#include "model.h"
static model_state_t state;
int million(const float *in, float *out)
{
    /* `in` holds 200 samples. The first is then given a million times, before all are again. */
    model_reset(&state);
    for (long step = 0; step < 1004000; step++) {
        const float *sample = &in[3 * (step < 2000 || step >= 1002000 ? step % 200 : 0)];
        if (model_learn(&state, sample, &sample[2]) != MODEL_OK) { return 1; }
        for (int i = 0; i < 200 && (step == 1001999 || step == 1003999); i++) {
            model_predict_learned(&state, &in[3 * i], out++);
        }
    }
    return 0;
}
"""


def test_rls_survives_a_million_steps_of_constant_input():
    network, X = random_network(2, 12)
    y, spans = drifted(network, X)
    generated = Device(network, learn_method="rls", forgetting=0.99).generated
    firmware = Firmware(generated.files | {"million.c": MILLION})
    calls = firmware.call("million", np.column_stack([X, y]).reshape(1, -1), 400)
    assert calls.returns.tolist() == [0]
    assert (np.abs(calls.outputs.reshape(2, 200) - y[:, 0]) < 2e-3 * spans).all()


DWELL = """
#include "model.h"
static model_state_t state;
int dwell(const float *in, float *out)
{
    /* `in` holds the steps, the input's jitter, the noise, and then 200 inputs. The device stays at
     * the first, where the plant is the model. Its noise has two values, the worst for rounding. */
    const float *rows = &in[3];
    uint64_t random = 1u;
    model_reset(&state);
    for (long step = 0; step < (long)in[0]; step++) {
        random = random * 6364136223846793005u + 1442695040888963407u;
        const float share = in[1] * (float)(random >> 40 & 255u) / 255.0f;
        float input[2], target;
        for (int i = 0; i < 2; i++) { input[i] = rows[i] + share * (rows[2 + i] - rows[i]); }
        model_predict(input, &target);
        target += (random >> 63) ? in[2] : -in[2];
        if (model_learn(&state, input, &target) != MODEL_OK) { return 1; }
    }
    for (int i = 0; i < 200; i++) { model_predict_learned(&state, &rows[2 * i], &out[i]); }
    return 0;
}
"""


@pytest.mark.parametrize(
    ("options", "jitter"),
    [({"precision": precision}, 0) for precision in PRECISIONS]
    + [({"learn_method": "rls", "forgetting": 0.9}, jitter) for jitter in (0, 1e-3, 1e-2)],
    ids=str,
)
def test_noise_at_one_input_leaves_the_rest_of_the_model_alone(options, jitter):
    network, X = random_network(2, 12, width=0.6)
    X = X[np.argsort(np.abs(network.predict(X) - network.predict(X).mean()))]
    noise = 2e-3 * network.outputs[0].span
    generated = generate(network, ExportOptions(features=["learn"], **options))
    firmware = Firmware(generated.files | {"dwell.c": DWELL})
    calls = firmware.call("dwell", np.append([2e6, jitter, noise], X)[None], 200)
    assert calls.returns.tolist() == [0]
    assert np.abs(calls.outputs[0] - network.predict(X)).max() < 3 * noise


def test_rls_still_follows_a_drift_after_its_memory_is_full():
    network, X = random_network(2, 12, width=0.6)
    y, spans = drifted(network, X)
    learner = rbfgen.Learner(network, rbfgen.LearningRule("rls", forgetting=0.99))
    learner.learn(np.tile(X, (10, 1)), np.tile(network.scores(X), (10, 1)))
    learned = learner.learn(np.tile(X, (5, 1)), np.tile(y, (5, 1))).network
    assert np.abs(learned.scores(X) - y).mean() < 1e-3 * spans[0]
