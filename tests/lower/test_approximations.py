"""Every stated error, swept in the compiled C."""

import numpy as np
import pytest

from rbfgen.emit import ExportOptions, generate
from rbfgen.lower.q15.exponential import index_bits_for, q15_exponential
from rbfgen.lower.q31.exponential import q31_exponential
from rbfgen.model import BASES
from rbfgen.run import Firmware
from tests.support import random_network

SWEEP = """
#include "model.inc"
int sweep(const float *t, float *value)
{
    for (int i = 0; i < 500; i++) { value[i] = model_basis(t[i]); }
    return 0;
}
"""


@pytest.mark.parametrize("target", ["host", "cortex-m4f"])
@pytest.mark.parametrize(
    ("basis", "exp", "shape", "terms"),
    [
        ("gaussian", "poly", (3, 10), 5),
        ("gaussian", "poly", (16, 128), 6),
        ("gaussian", "lut", (3, 10), 129),
        ("multiquadric", "poly", (3, 10), 1),
        ("inverse_multiquadric", "poly", (3, 10), 1),
        ("thin_plate", "poly", (3, 10), 8),
    ],
)
def test_float_bases_keep_their_stated_error(basis, exp, shape, terms, target):
    generated = generate(random_network(*shape, basis=basis)[0], ExportOptions(target, exp=exp))
    activation = generated.program.body.activation
    assert len(activation.constants) == terms
    files = {"model.h": generated.header, "model.inc": generated.source, "sweep.c": SWEEP}
    count = 1_000_000 if target == "host" else 50_000
    t = np.linspace(1, 9, count) if basis == "gaussian" else np.geomspace(1e-6, 1e6, count)
    given = (t * activation.unit).astype(np.float32)
    values = Firmware(files, target).call("sweep", given.reshape(-1, 500), 500).outputs.ravel()

    t = given.astype(np.float64) / activation.unit
    exact = activation.amplitude * (np.exp2(-t) if basis == "gaussian" else BASES[basis].value(t))
    size = np.maximum(np.abs(exact), t) if basis == "thin_plate" else exact
    assert activation.error / 3 < (np.abs(values - exact) / size).max() <= activation.error


@pytest.mark.parametrize(("amplitude", "allowed"), [(32700, 1e-3), (32700, 1e-6), (1024, 1e-5)])
def test_q15_table_keeps_its_stated_error_for_every_input(amplitude, allowed):
    stage = q15_exponential(2.0**16, amplitude, index_bits_for(allowed))
    t = np.arange(17 << 16)
    exact = amplitude * np.exp2(-t / 2**16)
    excess = stage(t) - exact
    assert (excess <= stage.error * exact).all()
    assert (excess >= -1 - stage.error * exact).all()


def test_q15_table_grows_with_the_accuracy_asked_for():
    loose, tight = (
        q15_exponential(2.0**20, 32700, index_bits_for(allowed)) for allowed in (1e-3, 1e-5)
    )
    assert len(loose.table) < len(tight.table)
    assert tight.error < loose.error / 2


def test_q31_table_keeps_its_stated_error():
    stage = q31_exponential(2.0**26)
    t = np.random.default_rng(0).integers(0, 33 << 26, 2_000_000)
    exact = stage.amplitude * np.exp2(-t / 2**26)
    assert (np.abs(stage(t) - exact) <= 1 + stage.error * exact).all()
    assert stage.error < 3e-8
