"""What the assembly kernels promise the compiler, and where they stand aside."""

import re

import numpy as np
import pytest

from rbfgen.emit import ExportOptions, generate
from rbfgen.run import Firmware
from rbfgen.run.tools import run_build_step
from tests.emit.built import PRECISIONS, STRICT, assert_agrees, build, float_rows
from tests.support import LAYOUTS, random_network

# Fills the tables just before the call and wipes them after it. Unless the assembly declares that
# it reads them, the compiler drops the first stores as dead.
CALLER = """
__attribute__((flatten)) int filled(const float *input, float *output)
{
    const volatile float *const given = input;
    const float x[] = {given[0], given[1], given[2]}; /* a local, which cannot alias a table */
    float y;
    %s
    const int status = model_predict(x, &y);
    %s
    *output = y;
    return status;
}
"""


def with_tables_in_ram(source):
    """The same C, with the tables that assembly reads written one word at a time."""
    tables = re.findall(r"static const (\w+) (model_(?:tiles|exp_table))\[", source)
    assert tables
    fills, wipes = [], []
    for word, table in tables:
        copy = f"static {word} {table}[sizeof {table}_rom / 4];"
        source = re.sub(
            rf"(const {word} {table})(\[.*?\}};)", rf"\1_rom\2\n{copy}", source, count=1, flags=re.S
        )
        loop = '_Pragma("GCC unroll 99") '
        loop += f"for (unsigned i = 0; i < sizeof {table} / 4; i++) {table}[i] ="
        fills.append(f"{loop} {table}_rom[i];")
        wipes.append(f"{loop} 0;")
    return source + CALLER % ("\n".join(fills), "\n".join(wipes))


@pytest.mark.parametrize("cc", [None, "clang"])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("target", "precision"),
    [("cortex-m4f", "float32"), ("cortex-m4f", "q15"), ("cortex-m0plus", "q15")],
)
def test_tables_that_are_not_const_give_the_same_answers(target, precision, layout, cc):
    network, _ = random_network(3, 4, layout=layout)
    generated, firmware = build(network, target, cc=cc, precision=precision)
    files = generated.files | {"model.c": with_tables_in_ram(generated.source)}
    rows = float_rows(generated.program, 4)[:4]
    outputs = Firmware(files, target, cc=cc).call("filled", rows, 1).outputs
    assert outputs == pytest.approx(firmware.call("model_predict", rows, 1).outputs, rel=1e-5)


@pytest.mark.parametrize(("compiled", "linked"), [("-O2", "-Os"), ("-Os", "-O2"), ("-O3", "-O0")])
@pytest.mark.parametrize(
    ("target", "precision", "layout"),
    [
        ("cortex-m0plus", "q15", "shared"),
        ("cortex-m0plus", "q15", "per_input"),
        ("cortex-m0plus", "q31", "shared"),
        ("cortex-m4f", "q15", "shared"),
        ("cortex-m4f", "float32", "shared"),
    ],
)
def test_link_time_optimisation_may_use_another_level(target, precision, layout, compiled, linked):
    network, _ = random_network(5, 16, 2, layout=layout)
    generated = generate(network, ExportOptions(target, precision, tolerance=0.05))
    firmware = Firmware(
        generated.files, target, cflags=["-flto", "-fno-omit-frame-pointer", linked]
    )
    command = [*firmware.toolchain.compile_command, compiled, "-c", firmware.folder / "model.c"]
    run_build_step([*command, "-o", firmware.objects[0]])
    assert_agrees(generated, firmware, 2)


@pytest.mark.parametrize(
    ("fraction_bits", "n_centers", "cc", "flags"),
    [
        (18, 3, None, ["-O0"]),
        (19, 4, "clang", ["-O0"]),
        (20, 8, None, ["-Os", "-fno-omit-frame-pointer"]),
        (22, 7, "clang", ["-O2"]),
        (23, 1, None, ["-O2"]),
        (24, 5, None, ["-O2"]),
    ],
)
@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m4"])
def test_a_far_centre_adds_nothing_however_far(target, fraction_bits, n_centers, cc, flags):
    """The fewer its fraction bits, the more octaves a distance can have. A shift wraps at 256."""
    options = {"precision": "q15", "tolerance": 1e9}
    for width in 2 * 0.8 ** np.arange(24):
        network, _ = random_network(3, n_centers, width=width)
        program = generate(network, ExportOptions(target, **options)).program
        if program.body.activation.drop + 16 <= fraction_bits:
            break
    assert program.body.activation.drop + 16 == fraction_bits
    assert_agrees(*build(network, target, cc=cc, cflags=flags, **options), 60)


@pytest.mark.parametrize(
    ("cc", "flags"), [("clang", ["-O2"]), (None, ["-Os", "-fno-omit-frame-pointer"])]
)
@pytest.mark.parametrize(
    ("target", "precision"),
    [("cortex-m0plus", "q15"), ("cortex-m0plus", "q31"), ("cortex-m4f", "float32")],
)
def test_many_sums_fit_the_registers_of_each_compiler(target, precision, cc, flags):
    network, _ = random_network(3, 16, 11)
    assert_agrees(*build(network, target, cc=cc, cflags=flags, precision=precision), 4)


@pytest.mark.parametrize("level", ["-O0", "-O1", "-O2"])
@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m4f"])
def test_a_frame_pointer_and_position_independence_leave_registers_enough(target, level):
    flags = [level, "-fno-omit-frame-pointer", "-fPIC"]
    generated, firmware = build(random_network(9, 16, 3)[0], target, cflags=flags, precision="q15")
    assert generated.program.body.tiling.lanes == 4
    assert firmware.macro("MODEL_KERNEL") != "portable"


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(
    ("core", "flags"),
    [
        ("cortex-m0plus", ["-mcpu=arm1176jzf-s"]),
        ("cortex-m0plus", ["-mcpu=arm7tdmi"]),
        ("cortex-m0plus", ["-mbig-endian"]),
        ("cortex-m4f", ["-mbig-endian"]),
        ("cortex-m55", ["-mbig-endian"]),
        *(
            ("cortex-m4f", [f"-D{compiler}", "-D__asm__=no_gnu_assembly"])
            for compiler in ("__CC_ARM", "__TI_COMPILER_VERSION__", "__IAR_SYSTEMS_ICC__")
        ),
    ],
)
def test_what_no_kernel_was_written_for_takes_the_portable_one(core, flags, precision):
    options = ExportOptions("cortex-m", precision, tolerance=0.05, features=("learn",))
    files = generate(random_network()[0], options).files
    assert Firmware(files, core, cflags=[*STRICT, *flags]).macro("MODEL_KERNEL") == "portable"


@pytest.mark.parametrize("n_inputs", [1, 2])
@pytest.mark.parametrize("flags", [[], ["-D__IAR_SYSTEMS_ICC__", "-D__asm__=no_gnu_assembly"]])
def test_a_table_builds_with_gnu_assembly_and_without(flags, n_inputs):
    network, _ = random_network(n_inputs, 4)
    options = {"precision": "q15", "form": "table", "name": "a_rather_long_name_for_a_model"}
    assert_agrees(*build(network, "cortex-m0plus", cflags=flags, **options), 4)
