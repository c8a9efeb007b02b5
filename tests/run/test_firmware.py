import numpy as np
import pytest

from rbfgen.errors import InputError, MissingTool
from rbfgen.run import BuildFailed, Firmware, RunFailed, job, on_host
from rbfgen.targets import TARGETS

CHIPS = [name for name, target in TARGETS.items() if target.unit]
BACK_ENDS = ["host", "cortex-m0plus", "cortex-m55", "riscv32", "avr"]
ONE_ROW = np.ones((1, 1), int)

SUMS = """
#include <stdint.h>
#define PATH "here"
static int32_t total = 100, calls;
int count(const int32_t *in, int32_t *out)
{
    total += in[0] - in[1];
    out[0] = total;
    out[1] = ++calls;
    return -(int)(calls % 3);
}
int scale(const float *in, float *out) { out[0] = in[0] * in[1]; return 7; }
"""


def function(body, before=""):
    head = "int f(const int32_t *in, int32_t *out)"
    return {"f.c": f"#include <stdint.h>\n{before}\n{head} {{ {body} }}\n"}


@pytest.mark.parametrize("target", [*CHIPS, "host"])
def test_calls_give_outputs_and_returns_and_keep_state(target):
    firmware = Firmware({"sums.c": SUMS}, target)
    calls = firmware.call("count", np.array([[5, 1], [-70_000, 0], [2**30, 4]]), 2)
    assert calls.outputs.tolist() == [[104, 1], [-69_896, 2], [2**30 - 69_900, 3]]
    assert calls.returns.tolist() == [-1, -2, 0]
    scaled = firmware.call("scale", np.array([[1.5, -3.0], [np.inf, 0.0]]), 1)
    np.testing.assert_array_equal(scaled.outputs, [[-4.5], [np.nan]])


@pytest.mark.parametrize("target", ["host", "cortex-m0plus", "cortex-m55", "riscv32"])
def test_clang_builds_too(target):
    source = function("out[0] = __clang_major__ > 0; return 0;")
    assert Firmware(source, target, cc="clang").call("f", ONE_ROW, 1).outputs == 1


def test_avr_keeps_state_across_more_rows_than_its_flash_holds():
    rows = np.random.default_rng(0).integers(-1000, 1000, (700, 16))
    assert 4 * rows.size > 32 * 1024
    outputs = Firmware({"sums.c": SUMS}, "avr").call("count", rows, 2).outputs
    np.testing.assert_array_equal(outputs[:, 0], 100 + np.cumsum(rows[:, 0] - rows[:, 1]))


def test_avr_says_what_does_not_fit():
    source = function("volatile int32_t big[600]; big[in[0]] = 1; return big[1];")
    with pytest.raises(BuildFailed, match="bytes of RAM"):
        Firmware(source, "avr").call("f", ONE_ROW)


def test_the_users_flags_come_last_and_macros_can_be_read():
    assert Firmware({"sums.c": SUMS}).macro("__OPTIMIZE__") == "1"
    firmware = Firmware({"sums.c": SUMS}, cflags="-O0 '-DWORDS=a b'")
    found = [firmware.macro(name) for name in ("__OPTIMIZE__", "WORDS", "PATH")]
    assert found == [None, "a b", "here"]


def test_a_named_core_picks_the_timings_of_any_cortex():
    flags = "-mcpu=cortex-m0plus -mfloat-abi=soft"
    assert Firmware({"sums.c": SUMS}, "cortex-m", cflags=flags).target.name == "cortex-m0plus"


@pytest.mark.parametrize("target", ["cortex-m0plus", "riscv32", "avr"])
def test_flash_counts_only_what_a_call_pulls_in(target):
    firmware = Firmware({"sums.c": SUMS}, target)
    count, scale = firmware.image("count"), firmware.image("scale")
    assert (count.ram, scale.ram) == (8, 0)
    assert "scale" not in count.symbols
    assert {"__aeabi_fmul", "__mulsf3"} & scale.symbols.keys()
    assert scale.flash > 200 + count.flash / 2


@pytest.mark.parametrize("attribute", ["", '__attribute__((section(".tables")))'])
def test_flash_counts_tables_in_any_section(attribute):
    table = f"static const int32_t table[1000] {attribute} = {{4, 5}};"
    firmware = Firmware(function("return table[in[0]];", table), "cortex-m4")
    assert 4000 < firmware.image("f").flash < 4040
    assert firmware.call("f", ONE_ROW).returns == 5


@pytest.mark.parametrize("target", BACK_ENDS[1:])
def test_stack_is_measured(target):
    source = function("volatile int32_t a[50]; for (int i = 0; i < 50; i++) a[i] = i; return 0;")
    firmware = Firmware(source, target)
    assert 200 <= firmware.call("f", ONE_ROW).stack <= firmware.worst_case("f").stack <= 232


@pytest.mark.parametrize("target", BACK_ENDS)
def test_writing_past_the_outputs_fails(target):
    with pytest.raises(RunFailed, match="wrote past its 1 outputs on row 2"):
        Firmware(function("out[in[0]] = 0; return 0;"), target).call("f", np.array([[0], [1]]), 1)


@pytest.mark.parametrize("target", BACK_ENDS[:-1])
def test_a_crash_names_its_row(target):
    with pytest.raises(RunFailed, match=r"f crashed .* on row 2 of 3"):
        source = function("if (in[0]) __builtin_trap(); return 0;")
        Firmware(source, target).call("f", np.array([[0], [1], [0]]))


@pytest.mark.parametrize("target", BACK_ENDS)
def test_an_endless_loop_names_its_row(target, monkeypatch):
    monkeypatch.setattr(on_host, "_STALL_SECONDS", 2.0)
    monkeypatch.setattr(job, "MAX_INSTRUCTIONS", 100_000)
    source = function("while (*(volatile const int32_t *)in) {} return 0;")
    with pytest.raises(RunFailed, match=r"did not return .* on row 2 of 2"):
        Firmware(source, target).call("f", np.array([[0], [1]]))


def test_an_unaligned_load_faults_only_on_an_m0():
    source = function("return *(const int32_t *)((const char *)in + in[0]) != 0;")
    rows = np.array([[2, 1]])
    assert Firmware(source, "cortex-m3").call("f", rows).returns == 1
    with pytest.raises(RunFailed, match="unaligned"):
        Firmware(source, "cortex-m0").call("f", rows)


@pytest.mark.parametrize(
    ("sanitizer", "body", "message"),
    [
        ("undefined", "return in[0] + 2147483647;", "signed integer overflow"),
        ("address", "return in[in[0]];", "buffer-overflow"),
    ],
)
def test_sanitizers_report(sanitizer, body, message):
    firmware = Firmware(function(body), cflags=f"-fsanitize={sanitizer}")
    firmware.call("f", 0 * ONE_ROW)
    with pytest.raises(RunFailed, match=message):
        firmware.call("f", ONE_ROW)


@pytest.mark.parametrize("target", ["host", "cortex-m4f"])
def test_build_errors_quote_the_tool(target):
    with pytest.raises(BuildFailed, match="undeclared"):
        Firmware(function("return nothing;"), target)
    with pytest.raises(BuildFailed, match="absent"):
        Firmware(function("return 0;"), target).call("absent", ONE_ROW)


def test_a_missing_compiler_names_its_package(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MissingTool, match="apt install gcc-arm-none-eabi"):
        Firmware({"sums.c": SUMS}, "cortex-m4f")


def test_a_compiler_for_another_machine_is_refused():
    with pytest.raises(InputError, match="does not compile for cortex-m4f"):
        Firmware({"sums.c": SUMS}, "cortex-m4f", cc="gcc")
    with pytest.raises(InputError, match="does not compile for host"):
        Firmware({"sums.c": SUMS}, "host", cc="arm-none-eabi-gcc")


@pytest.mark.parametrize("size", [2040, 3000])
def test_a_stack_that_overflows_an_avr_is_named(size):
    body = f"volatile char big[{size}]; for (int i = 0; i < {size}; i++) big[i] = 1; return big[9];"
    with pytest.raises(BuildFailed, match="bytes of RAM"):
        Firmware(function(body), "avr").call("f", ONE_ROW, 1)
