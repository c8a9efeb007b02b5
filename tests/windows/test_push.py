"""`push` gives the reference's bits, on every core."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rbfgen.emit import ExportOptions, generate
from rbfgen.errors import CheckFailed
from rbfgen.lower.window import WindowState
from rbfgen.model.window import Framing, Window
from rbfgen.run import Firmware, measure_cost
from rbfgen.run.stream import push_samples, stream_files
from rbfgen.targets import find_target
from rbfgen.verify import fresh_subject, verify
from rbfgen.verify.windows import hard_samples
from tests.emit.test_misra import findings_beyond_the_deviations
from tests.support import need, random_network

STRICT = "-std=c99 -pedantic -Wall -Wextra -Wconversion -Wshadow -Werror"
SAMPLES = np.random.default_rng(0).normal([0, 101325, 0], [3, 0.2, 1e6], (500, 3))


def windowed(length, hop, share=1.0, seed=0, n_channels=3):
    """A random network behind a window that keeps this share of the features on offer."""
    names = ["x", "p */ (Pa)", "counts"][:n_channels]
    window = Window.offering(Framing(length, hop), SAMPLES[:, :n_channels], names)
    draws = np.random.default_rng(seed).random(len(window.features))
    window = window.with_only(draws <= max(share, draws.min()))
    network, _ = random_network(len(window.features), 2)
    inputs = [
        replace(column, name=name, low=0, high=2**16, accepted=())
        for column, name in zip(network.inputs, window.input_names, strict=True)
    ]
    layer = replace(network.layer, scale=np.full(len(inputs), 2.0**-16))
    return replace(network, inputs=inputs, layer=layer, window=window)


def built(network, target="host", cflags="", precision="q15", features=(), **options):
    need(find_target(target).compiler)
    generated = generate(network, ExportOptions(target, precision, features=features, tolerance=1))
    files = generated.files | stream_files(generated)
    return Firmware(files, target, cflags=f"{STRICT} {cflags}", **options), generated


def assert_exact(firmware, generated):
    window = generated.program.network.window
    for port in generated.program.ports:
        samples = hard_samples(window, port.is_exact)
        statuses, inputs = WindowState(window).run(samples)
        calls = push_samples(firmware, generated, samples)
        assert len(inputs) >= 5
        np.testing.assert_array_equal(calls.returns, statuses)
        np.testing.assert_array_equal(calls.outputs[statuses == 0], inputs)


@settings(max_examples=6)
@given(
    st.integers(2, 150), st.integers(3, 200), st.sampled_from([0, 0.04, 0.12]), st.integers(0, 99)
)
def test_any_window_is_exact(length, hop, share, seed):
    precision = "q15" if seed % 2 else "float32"
    firmware, generated = built(
        windowed(length, hop, share, seed), "host", "", precision, "selftest"
    )
    assert_exact(firmware, generated)
    assert firmware.call("model_selftest", np.zeros((1, 1))).returns == 0


@pytest.mark.parametrize(
    ("target", "cflags"),
    [
        ("cortex-m0plus", ""),
        ("cortex-m0", "-O0"),
        ("cortex-m4f", "-O3 -ffast-math"),
        ("riscv32", "-Os"),
        ("avr", "-Os"),
    ],
)
def test_every_core_gives_the_same_bits(target, cflags):
    assert_exact(*built(windowed(37, 16, 0.5, n_channels=2), target, cflags))


def test_the_longest_window_cannot_overflow():
    sanitise = "-O1 -fsanitize=undefined -fno-sanitize-recover=all"
    assert_exact(*built(windowed(16384, 16384, 0.3, 2, n_channels=1), cflags=sanitise))


def test_floats_give_what_predict_computes():
    network = windowed(32, 8, 0.3, n_channels=1)
    samples = SAMPLES[:, :1]
    calls = push_samples(*built(network), samples)
    np.testing.assert_array_equal(calls.outputs[calls.returns == 0], network.window.inputs(samples))


def test_the_header_gives_the_ram(tmp_path):
    firmware, generated = built(windowed(64, 24, 0.3))
    stated = re.search(r"(\d+) bytes of RAM", generated.header)[1]
    check = f'#include "model.h"\ntypedef char holds[sizeof(model_window_t) == {stated} ? 1 : -1];'
    command = ["gcc", "-fsyntax-only", f"-I{firmware.folder}", "-xc", "-"]
    subprocess.run(command, input=check, text=True, check=True)


def test_verify_and_the_self_test_find_a_wrong_filter():
    options = ExportOptions("host", "q15", features="selftest", tolerance=1)
    subject = fresh_subject(windowed(32, 32, n_channels=1), options)
    assert verify(subject).passed
    subject.files["model.c"] = subject.files["model.c"].replace("(9 * (", "(8 * (")
    failures = " ".join(verify(subject).failures)
    assert "model_selftest returns -6" in failures
    assert re.search("model_push_fixed fills .* wrongly, first in 'x: energy", failures)


def test_costs_cover_the_whole_path():
    network = windowed(32, 16, 0.2)
    firmware, generated = built(network, "cortex-m0plus")
    whole = measure_cost(generated)
    alone = measure_cost(generate(replace(network, window=None), generated.options))
    pushes = push_samples(firmware, generated, hard_samples(network.window, True), timed=True)
    assert whole.worst >= alone.worst + pushes.costs.max() - 20  # the stream's own call
    assert whole.flash > alone.flash + 500
    assert whole.ram == WindowState(network.window).n_bytes


def test_a_scale_that_training_settled_cannot_change():
    network = windowed(8, 8, 0.1)
    for name in ("x", network.input_names[0]):
        with pytest.raises(CheckFailed, match="training settled the scale"):
            generate(network, ExportOptions("host", "q15", scales={name: 10}))


def test_only_listed_misra_deviations_remain(tmp_path):
    options = ExportOptions("cortex-m", "q15", features="selftest", tolerance=1)
    generated = generate(windowed(32, 16, n_channels=1), options)
    assert not findings_beyond_the_deviations(generated, tmp_path)
