import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rbfgen.emit import ExportOptions, generate
from rbfgen.errors import InputError
from rbfgen.lower import probe_rows
from rbfgen.run import Firmware, Unbounded, measure_cost
from tests.support import LAYOUTS, random_network

# Groups of unlike size, each skipped by one bit of an input, and a cut-off on each member.
GROUPS = """
#include <stdint.h>
static const FLASH uint8_t sizes[4] = {3, 9, 1, 5};
int f(const int32_t *in, volatile int32_t *out)
{
    for (int group = 0; group < 4; group++) {
        if (in[group] == 0) continue;
        for (int member = 0; member < sizes[group]; member++) {
            if (*(const volatile int32_t *)&in[4] != 0) *out = *out * 5 + member;
        }
    }
    return 0;
}
"""


@pytest.mark.parametrize("flags", ["-O0", "-Os", "-O2", "-O3"])
@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m4", "riscv32", "avr"])
def test_the_longest_path_is_found_without_running_it(target, flags):
    space = "-DFLASH=__flash" if target == "avr" else "-DFLASH="
    firmware = Firmware({"f.c": GROUPS}, target, cflags=[flags, space, "-std=gnu99"])
    worst = firmware.worst_case("f").cost
    rows = np.array(list(itertools.product([0, 1], repeat=5)))
    costs = firmware.call("f", rows, 1, timed=True).costs
    assert costs.max() <= worst <= 1.05 * costs.max()
    assert costs.min() < worst / 2


SOFT_FLOAT = """
#include <math.h>
#include <stdint.h>
int times(const float *in, float *out) { *out = in[0] * in[1]; return 0; }
int minus(const float *in, float *out) { *out = in[0] - in[1]; return 0; }
int over(const float *in, float *out) { *out = in[0] / in[1]; return 0; }
int other(const float *in, float *out) { *out = expf((float)(int32_t)in[0]); return in[0] < in[1]; }
"""
AWKWARD = np.array(
    [0, 1, 0x7FFFFF, 0x800000, 0x33000000, 0x3F800000, 0x3F800001, 0x4B000000, 0xC2C00000,
     0x7F7FFFFF, 0x7F800000, 0x7FC00000, 0x80000001],
    np.uint32,
).view(np.float32)  # fmt: skip


@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m3", "riscv32", "avr"])
def test_soft_float_is_bounded_for_subnormals_and_cancellation(target):
    firmware = Firmware({"f.c": SOFT_FLOAT}, target)
    rows = np.array(list(itertools.product(AWKWARD, repeat=2)))
    for function in ("times", "minus", "over", "other"):
        calls, worst = firmware.call(function, rows, 1, timed=True), firmware.worst_case(function)
        assert calls.costs.max() <= worst.cost
        assert calls.stack <= worst.stack
        if function != "other":
            assert worst.cost < 4 * calls.costs.max()


def test_a_loop_that_the_input_ends_has_no_worst_case():
    source = "int f(const int *in) { volatile int i = 0; while (i < in[0]) i++; return 0; }"
    with pytest.raises(Unbounded, match="loop that its data must end"):
        Firmware({"f.c": source}, "cortex-m4").worst_case("f")


@settings(max_examples=12)
@given(
    target=st.sampled_from(["cortex-m0plus", "cortex-m3", "cortex-m4f", "cortex-m55", "riscv32"]),
    precision=st.sampled_from(["float32", "q15", "q31"]),
    shape=st.sampled_from([(1, 5, 1.0), (5, 11, 1.0), (3, 14, 0.3), (2, 90, 0.1)]),
    layout=st.sampled_from(LAYOUTS),
    flags=st.sampled_from(["-O2", "-Os", "-O3"]),
)
def test_no_run_of_generated_code_exceeds_the_worst_case(target, precision, shape, layout, flags):
    network, _ = random_network(*shape[:2], 2, layout=layout, width=shape[2])
    generated = generate(network, ExportOptions(target, precision, tolerance=1))
    firmware = Firmware(generated.files, target, cflags=flags)
    rows = np.vstack([probe_rows(network, count=12), np.full(network.n_inputs, np.nan)])
    calls = firmware.call("model_predict", rows, 2, timed=True)
    worst = firmware.worst_case("model_predict")
    assert calls.costs.max() <= worst.cost
    assert calls.stack <= worst.stack


@pytest.mark.parametrize(
    ("target", "precision"), [("cortex-m4f", "float32"), ("cortex-m0plus", "q15")]
)
def test_the_worst_case_is_tight_where_every_centre_is_active(target, precision):
    network, X = random_network(8, 24, width=8)
    generated = generate(network, ExportOptions(target, precision))
    cost, port = measure_cost(generated, rows=X), generated.program.main_port
    # The longest path is the one that holds every input at an end of its range.
    low, high = generated.program.ranges.inputs.T
    beyond = np.array([2 * low - high, 2 * high - low]) * port.input_scales
    rows = beyond.astype(np.int32 if port.is_exact else np.float32)
    calls = Firmware(generated.files, target).call(cost.function, rows, 1, timed=True)
    assert cost.mean <= calls.costs.max() <= cost.worst <= 1.02 * calls.costs.max()
    assert (cost.unit, cost.ram) == ("cycles", 0)
    assert cost.flash > 8 * 24 * 2


def test_a_classifiers_cost_covers_both_of_its_functions():
    network, _ = random_network(3, 8, 4, head="argmax")
    generated = generate(network, ExportOptions("cortex-m", "q15"))
    firmware, cost = Firmware(generated.files, "cortex-m4"), measure_cost(generated, "cortex-m4")
    names = ("model_predict_fixed", "model_classify_fixed")
    assert cost.worst == max(firmware.worst_case(name).cost for name in names)
    assert cost.flash == max(firmware.image(name).flash for name in names)
    with pytest.raises(InputError, match="Name a chip"):
        measure_cost(generated, "host")


def test_many_small_centres_on_an_avr_are_not_taken_for_an_endless_loop():
    network, _ = random_network(1, 400, width=3)
    generated = generate(network, ExportOptions("avr", "q15", tolerance=1))
    assert Firmware(generated.files, "avr").worst_case("model_predict_fixed").cost > 400 * 500
