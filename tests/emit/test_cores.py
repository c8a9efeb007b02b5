"""The same C on every core, compiler and optimisation level."""

import re

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from rbfgen.emit import ExportOptions
from rbfgen.emit.generate import generate_anyway
from rbfgen.model import BASES
from rbfgen.run.tools import run_build_step
from rbfgen.targets import TARGETS
from tests.emit.built import PRECISIONS, assert_agrees, build
from tests.emit.sanitised import run_sanitised
from tests.support import HEADS, LAYOUTS, random_network, tool

HELPERS = "__aeabi_(f(add|r?sub|mul|cmp..|2iz)|i2f|lmul|llsr)"
# The kernel that each target must compile, for float32, q15 and q31.
KERNELS = {
    "cortex-m": ("vfp", "dsp", "portable"),
    "cortex-m0": ("portable", "thumb1", "thumb1"),
    "cortex-m0plus": ("portable", "thumb1", "thumb1"),
    "cortex-m3": ("portable", "scalar32", "portable"),
    "cortex-m4": ("portable", "dsp", "portable"),
    "cortex-m4f": ("vfp", "dsp", "portable"),
    "cortex-m7": ("portable", "dsp", "portable"),
    "cortex-m33": ("vfp", "dsp", "portable"),
    "cortex-m55": ("helium", "helium", "portable"),
    "riscv32": ("portable", "scalar32", "portable"),
    "avr": ("portable",) * 3,
    "generic": ("portable",) * 3,
    "host": ("portable",) * 3,
}

shapes = st.fixed_dictionaries(
    {
        "n_inputs": st.sampled_from([1, 2, 3, 5, 8, 17, 37]),
        "n_centers": st.sampled_from([1, 2, 3, 5, 7, 8, 12, 33, 64]),
        "n_outputs": st.sampled_from([1, 2, 3, 10]),
        "layout": st.sampled_from(LAYOUTS),
        "head": st.sampled_from(HEADS),
        "n_axes": st.sampled_from([None, None, 1, 3]),
        "linear": st.booleans(),
        "width": st.sampled_from([1.0, 0.5]),
        "seed": st.integers(0, 99),
    }
)


def library_calls(firmware):
    listing = run_build_step([firmware.toolchain.binutil("nm"), "-u", firmware.objects[0]])
    return set(listing.split()) - {"U"}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("target", TARGETS)
def test_every_target_compiles_its_own_kernel_and_agrees(target, precision, layout):
    n_centers = {"shared": 12, "per_center": 3, "per_input": 11}[layout]
    network, _ = random_network(5, n_centers, 2, layout=layout)
    generated, firmware = build(network, target, precision=precision)
    assert firmware.macro("MODEL_KERNEL") == KERNELS[target][PRECISIONS.index(precision)]
    assert_agrees(generated, firmware, 6)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("core", ["cortex-m0", "cortex-m3", "cortex-m4", "cortex-m55"])
def test_one_cortex_m_export_takes_each_cores_fast_path(core, precision):
    network, _ = random_network(4, 6, 3, head="argmax")
    generated, firmware = build(network, "cortex-m", run_on=core, precision=precision)
    assert firmware.macro("MODEL_KERNEL") == KERNELS[core][PRECISIONS.index(precision)]
    assert_agrees(generated, firmware, 6)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("core", ["cortex-m0", "cortex-m4f"])
def test_one_macro_forces_the_portable_path(core, precision):
    network, _ = random_network()
    generated, firmware = build(network, core, precision=precision, cflags=["-DMODEL_PORTABLE"])
    assert firmware.macro("MODEL_KERNEL") == "portable"
    assert_agrees(generated, firmware, 6)


@pytest.mark.parametrize("level", ["-O0", "-Os", "-O2", "-Ofast"])
@pytest.mark.parametrize("cc", [None, "clang"])
@pytest.mark.parametrize("target", ["host", "cortex-m0plus", "cortex-m4f", "cortex-m55"])
def test_every_level_is_right_and_calls_no_library(target, cc, level):
    for precision, layout in zip(PRECISIONS, ("shared", "per_input", "per_center"), strict=True):
        network, _ = random_network(19, 16, 12, layout=layout, head="argmax")
        flags = [level, "-std=c99"]
        generated, firmware = build(network, target, cc=cc, cflags=flags, precision=precision)
        assert_agrees(generated, firmware, 2)
        if target != "host":
            assert all(re.fullmatch(HELPERS, name) for name in library_calls(firmware))


@pytest.mark.parametrize("cc", [None, "clang"])
@pytest.mark.parametrize(("precision", "n_outputs"), [("float32", 6), ("q15", 20)])
def test_no_feature_calls_a_library(precision, n_outputs, cc):
    network, _ = random_network(2, 8 if precision == "float32" else 1, n_outputs)
    features = ["batch", "learn", "selftest"] + ["gradient"] * (precision == "float32")
    for target in ("cortex-m0plus", "cortex-m4f"):
        _, firmware = build(network, target, cc=cc, precision=precision, features=features)
        assert not {name for name in library_calls(firmware) if "mem" in name}


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("target", ["host", "cortex-m0plus", "cortex-m4f", "cortex-m55"])
def test_a_current_clang_builds_it_with_no_warning(target, precision):
    network, _ = random_network(5, 12, 3, head="argmax")
    options = {"precision": precision, "features": ["batch", "selftest"]}
    assert_agrees(*build(network, target, cc=str(tool("clang/bin/clang")), **options), 4)


def too_inexact(network, target, precision):
    """A random classifier can be all ties. No other refusal, and no failed build, is excused."""
    options = ExportOptions(target=target, precision=precision, tolerance=0.05)
    return network.classes and generate_anyway(network, options).refusal


@settings(max_examples=60)
@given(shapes, st.sampled_from(PRECISIONS), st.sampled_from(list(TARGETS)))
def test_random_shapes_agree(shape, precision, target):
    assume(target != "avr" or shape["n_inputs"] * shape["n_centers"] < 600)
    network, _ = random_network(**shape)
    assume(not too_inexact(network, target, precision))
    assert_agrees(*build(network, target, precision=precision), 6)


@settings(max_examples=30)
@given(shapes, st.sampled_from(PRECISIONS))
def test_no_input_reaches_undefined_behaviour(shape, precision):
    network, _ = random_network(**shape)
    assume(not too_inexact(network, "host", precision))
    run_sanitised(network, precision)


@pytest.mark.parametrize("target", ["host", "cortex-m4f", "cortex-m0", "cortex-m55"])
@pytest.mark.parametrize(
    ("basis", "exp"),
    [(basis, exp) for basis in BASES for exp in ("poly", "libm")] + [("gaussian", "lut")],
)
def test_every_basis_and_method(basis, exp, target):
    network, _ = random_network(3, 8, basis=basis, linear=True, layout="per_center")
    generated, firmware = build(network, target, exp=exp)
    assert_agrees(generated, firmware, 6)
    assert ("math.h" in generated.source) == (exp == "libm")


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m4f", "cortex-m55", "avr"])
def test_far_groups_of_narrow_centres_are_skipped(target, precision):
    network, X = random_network(2, 203, width=0.1, layout="per_center")
    generated, firmware = build(network, target, precision=precision)
    assert_agrees(generated, firmware, 8)
    program = generated.program
    z = program.body.layer.on_chip(program.body.layer.geometry.points(X))
    assert np.mean(program.body.tiling.visited(z)) < 0.5


@pytest.mark.parametrize(
    ("register", "level"), [("r9", "-O2"), ("r9", "-Os"), ("r10", "-O2"), ("r11", "-O2")]
)
@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m4f"])
def test_a_reserved_register_is_left_alone(target, register, level):
    network, _ = random_network(9, 16, 3)
    flags = [level, f"-ffixed-{register}"]
    generated, firmware = build(network, target, cflags=flags, precision="q15")
    assert_agrees(generated, firmware, 2)
    objdump = firmware.toolchain.binutil("objdump")
    code = run_build_step([objdump, "-d", "-Mreg-names-raw", firmware.objects[0]])
    assert re.search(r"\br8\b", code)
    assert not re.search(rf"\b{register}\b", code)
