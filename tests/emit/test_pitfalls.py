"""The ways in which generated code is known to fail its users."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rbfgen
from rbfgen.emit import ExportOptions, Record, generate, text
from rbfgen.errors import CheckFailed, InputError
from rbfgen.lower import INVALID_INPUT, OK, OUT_OF_RANGE
from rbfgen.model import Column, Layer, describe_columns
from tests.emit.built import INT32, PRECISIONS, STRICT, assert_agrees, build
from tests.support import need, random_network

each_precision = pytest.mark.parametrize("precision", PRECISIONS)


def in_units(network, X, inputs=(0, 1), outputs=(0, 1)):
    """The same model with each column standardised, then given this (middle, spread)."""
    gain = np.asarray(inputs[1]) / X.std(axis=0)
    moved = inputs[0] + (X - X.mean(axis=0)) * gain
    offset = inputs[0] + (network.layer.offset - X.mean(axis=0)) * gain
    layer = replace(network.layer, offset=offset, scale=network.layer.scale / gain)
    sums = network.sums(X)
    factor = np.asarray(outputs[1]) / sums.std(axis=0)
    network = replace(
        network,
        inputs=describe_columns(moved),
        layer=layer,
        weights=network.weights * factor,
        bias=(network.bias - sums.mean(axis=0)) * factor + outputs[0],
    )
    return replace(network, outputs=describe_columns(network.sums(moved), prefix="y")), moved


def worst_share(network, X, precision):
    """The compiled C's largest error, as a share of each output's range."""
    error = np.abs(rbfgen.compile(network, precision).scores(X) - network.scores(X)).max(axis=0)
    return (error / [column.span for column in network.outputs]).max()


def run_program(folder, files, *commands):
    for name, content in files.items():
        (folder / name).write_text(content, encoding="utf-8")
    for command in commands:
        need(command[0])
        subprocess.run(command, cwd=folder, check=True)
    return subprocess.run([folder / "a.out"], capture_output=True, check=True).stdout


@each_precision
def test_raw_units_of_unlike_size_go_in(precision):
    network, X = in_units(*random_network(2), inputs=([101325, 0], [30, 0.001]))
    assert worst_share(network, X, precision) < (2e-3 if precision == "q15" else 2e-4)


@each_precision
def test_outputs_of_unlike_size_each_meet_their_own_tolerance(precision):
    network, X = in_units(*random_network(3, 10, 2), outputs=([1e-3, 1e4], [2e-4, 2e3]))
    assert worst_share(network, X, precision) < (1e-3 if precision == "q15" else 1e-5)


@each_precision
@pytest.mark.parametrize("size", [1e-20, 1e-7, 1e9, 1e20])
def test_very_small_and_large_units_keep_their_digits(size, precision):
    network, X = in_units(*random_network(2), inputs=(size, size), outputs=(size, size))
    assert worst_share(network, X, precision) < (1e-3 if precision == "q15" else 1e-5)


@each_precision
@pytest.mark.parametrize(
    "units", [{"inputs": (0, 1e-50)}, {"outputs": (0, 1e-50)}, {"outputs": (0, 1e50)}]
)
def test_what_a_float_cannot_hold_is_refused(units, precision):
    network, _ = in_units(*random_network(2), **units)
    with pytest.raises(CheckFailed, match="Change its unit"):
        generate(network, ExportOptions(precision=precision))


def test_a_column_that_a_float_cannot_resolve_is_refused():
    network, _ = in_units(*random_network(1), inputs=(1.7e9, 100))
    with pytest.raises(CheckFailed, match="subtract a constant"):
        generate(network, ExportOptions())


@given(st.floats(width=32, allow_nan=False, allow_infinity=False, allow_subnormal=False))
def test_literals_round_trip(value):
    literal = text.float_literal(np.float64(value))
    assert re.fullmatch(r"-?\d+\.\d+(e[-+]\d+)?f", literal)
    assert np.float32(literal[:-1]) == value


@pytest.mark.parametrize(
    "labels",
    [
        (-1, 7, 300),
        (
            'a"b',
            "*/",
            "é",
            "a-b",
            "a_b",
            "A B",
            "",
            "\\",
            "??/",
            "x\ny",
            "/*",
            "\u202e",
            "%s",
            "{{ 1 }}",
        ),
        (False, True),
        (-0.5, 0.5, 5.0),
    ],
)
def test_labels_come_back_as_they_were(labels, tmp_path):
    network, _ = random_network(2, 6, len(labels), head="argmax")
    network = replace(network, classes=replace(network.classes, labels=labels))
    generated = generate(network, ExportOptions())
    main = """#include <stdio.h>\n#include "model.h"\nint main(void) {
        static const char *const labels[] = MODEL_LABELS;
        for (int i = 0; i < MODEL_N_OUTPUTS; i++) { printf("%s%c", labels[i], 0); }
        return 0; }"""
    command = ["gcc", "-std=c99", *STRICT, "main.c", "model.c"]
    printed = run_program(tmp_path, generated.files | {"main.c": main}, command)
    assert printed.decode().split("\0")[:-1] == list(map(str, labels))
    assert len(set(re.findall(r"(MODEL_CLASS_\w+) =", generated.header))) == len(labels)
    assert Record.find(generated.header).labels == list(labels)
    assert ("MODEL_LABEL_VALUES {-1, 7, 300}" in generated.header) == (labels[0] == -1)


awkward = st.text(st.sampled_from('*/\\?"\n\r\0 aA_-é\u202e{}%#'), max_size=8) | st.sampled_from(
    ["int", "t", "t_min", "T MIN", "*/ #error /*", "??/", "net_x", "a" * 300]
)


@given(st.lists(awkward, min_size=3, max_size=3, unique=True), awkward)
def test_column_names_stay_text(names, output):
    network, _ = random_network(3, 4)
    inputs = [
        replace(column, name=name) for column, name in zip(network.inputs, names, strict=True)
    ]
    network = replace(network, inputs=inputs, outputs=[replace(network.outputs[0], name=output)])
    generated, firmware = build(network, precision="q15", cflags=["-std=c99", "-O0"])
    assert_agrees(generated, firmware, 2)
    assert Record.find(generated.header).inputs == names


@pytest.mark.parametrize("name", ["", "2x", "a b", "../x", "x*/", "é", "_x", "stdint", "a\n"])
def test_a_name_that_is_no_identifier_is_refused(name):
    with pytest.raises(InputError, match="cannot prefix"):
        ExportOptions(name=name)
    ExportOptions(name=text.name_from_stem(name))


@each_precision
@pytest.mark.parametrize("name", ["int", "Pump_2"])
def test_every_symbol_and_macro_has_the_prefix(name, precision):
    generated, firmware = build(
        random_network()[0], name=name, precision=precision, cflags=["-O0", "-fno-pic"]
    )
    listing = subprocess.run(["nm", firmware.objects[0]], capture_output=True, text=True).stdout
    symbols = [line.split()[-2:] for line in listing.splitlines() if ".LC" not in line]
    assert all(symbol.startswith(f"{name}_") and kind in "TtRr" for kind, symbol in symbols)
    macros = re.findall(r"#define (\w+)", generated.header + generated.source)
    assert all(macro.startswith(f"{name.upper()}_") for macro in macros)


@each_precision
@pytest.mark.parametrize("shape", [(128, 8), (256, 8), (3, 257), (6, 3000)])
def test_no_counter_is_too_narrow(shape, precision):
    assert_agrees(*build(random_network(*shape)[0], "cortex-m4f", precision=precision), 3)


@each_precision
def test_the_stack_does_not_grow_with_the_centres(precision):
    stacks = []
    for n_centers in (512, 3000):  # both get the widest tiles
        network, X = random_network(6, n_centers)
        _, firmware = build(network, "cortex-m4f", precision=precision)
        stacks.append(firmware.call("model_predict", X[:1], 1).stack)
    assert stacks[1] <= stacks[0] + 8 < 200


@pytest.mark.parametrize("precision", ["q15", "q31"])
def test_a_narrow_input_keeps_its_resolution_and_extremes_get_a_status(precision):
    network, X = in_units(*random_network(1, 6), inputs=(0, 0.001))
    generated, firmware = build(network, "cortex-m0", precision=precision)
    assert np.ptp(generated.program.whole_inputs(X)) > 10_000
    calls = firmware.call("model_predict_fixed", np.array([[INT32.min], [INT32.max]]), 1)
    assert calls.returns.tolist() == [OUT_OF_RANGE] * 2
    ends = generated.program.whole_inputs(generated.program.ranges.inputs.T)
    assert calls.outputs.tolist() == firmware.call("model_predict_fixed", ends, 1).outputs.tolist()


@pytest.mark.parametrize("precision", ["q15", "q31"])
@pytest.mark.parametrize("high", [1, 4095, 2**24, 1_400_000_000])
def test_whole_numbers_go_in_as_read_and_floats_lose_nothing(high, precision):
    network, X = random_network(1, 6)
    network, _ = in_units(network, X, inputs=(high / 2, high / 3.6))
    network = replace(network, inputs=[Column("counts", 0, high, whole=True)])
    generated, firmware = build(network, "cortex-m0", precision=precision)
    assert generated.program.input_scales.tolist() == [1]
    assert_agrees(generated, firmware)  # its float rows fall between the whole numbers


@each_precision
@pytest.mark.parametrize("target", ["cortex-m0", "cortex-m4f"])
def test_no_double_libm_or_stray_float_is_linked(target, precision):
    _, firmware = build(
        random_network(3, 9, 3, head="argmax", layout="per_center")[0], target, precision=precision
    )
    linked = " ".join(firmware.image("model_predict").symbols)
    assert not re.search(r"aeabi_d|df3|2d\b|expf|mem(set|cpy)", linked)
    assert firmware.image("model_predict").ram == 0
    if precision != "float32":
        for function in ("model_predict_fixed", "model_classify_fixed"):
            helpers = {name for name in firmware.image(function).symbols if "aeabi" in name}
            assert helpers <= ({"__aeabi_llsr"} if precision == "q31" else set())
            assert "model_predict" not in firmware.image(function).symbols


def test_two_models_link_into_one_program_with_c_and_cpp(tmp_path):
    (first, X), (second, _) = random_network(1), random_network(1, head="binary")
    files = generate(first, ExportOptions(name="one", precision="q15", features=["learn"])).files
    files |= generate(second, ExportOptions(name="two")).files
    both = '#include "one.h"\n#include "two.h"\n'
    files["kind.c"] = both + "int kind(const float *x) { return two_classify(x); }\n"
    files["main.cpp"] = f"""{both}#include <cstdio>\nextern "C" int kind(const float *);
        int main() {{ float x = {X[0, 0]}f, y; one_predict(&x, &y);
                      std::printf("%f %d", y, kind(&x)); }}"""
    printed = run_program(
        tmp_path,
        files,
        ["gcc", "-c", "one.c", "two.c", "kind.c"],
        ["g++", "main.cpp", "one.o", "two.o", "kind.o"],
    ).split()
    assert float(printed[0]) == pytest.approx(first.predict(X[:1])[0], abs=0.01)
    assert int(printed[1]) == second.predict(X[:1])[0]


def test_a_header_from_another_export_does_not_compile():
    network, _ = random_network()
    other = generate(network, ExportOptions(precision="q15")).header
    with pytest.raises(rbfgen.errors.RbfgenError, match="different exports"):
        build(network, extra={"model.h": other})


@each_precision
def test_generic_code_needs_no_byte(precision):
    network, _ = random_network(head="vote", n_outputs=3)
    poison = "#include <stdint.h>\n#include <stddef.h>\n#pragma GCC poison int8_t uint8_t double\n"
    generated = generate(
        network, ExportOptions(target="generic", precision=precision, tolerance=0.05)
    )
    assert "__asm__" not in generated.source
    assert len(re.findall(r"\bchar\b", generated.source)) == 1  # the compile-time check
    extra = {"model.c": poison + generated.source}
    assert_agrees(*build(network, "generic", precision=precision, extra=extra))


@each_precision
@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_nan_never_becomes_a_class(cc, precision):
    network, X = random_network(3, 6, 3, head="argmax")
    _, firmware = build(network, cc=cc, cflags=["-O3", "-ffast-math"], precision=precision)
    rows = np.tile(X[0], (4, 1))
    rows[0, 0], rows[1, 2], rows[2, 1], rows[3, 1:] = np.nan, -np.nan, -np.inf, (1e30, np.nan)
    assert firmware.call("model_classify", rows).returns.tolist() == [INVALID_INPUT] * 4


@each_precision
def test_an_unused_input_keeps_its_slot_and_is_never_checked(precision):
    network, X = random_network(3)
    layer = network.layer
    keep = np.array([1, 0, 1])
    network = replace(
        network, layer=replace(layer, scale=layer.scale * keep, centers=layer.centers * keep)
    )
    network = replace(network, outputs=describe_columns(network.sums(X)))
    X[:, 1] = np.nan
    assert worst_share(network, X, precision) < 1e-3


@each_precision
@pytest.mark.parametrize("head", ["regression", "binary", "vote"])
def test_a_model_with_no_centres_or_no_used_input_exports(head, precision):
    empty, _ = random_network(2, 0, 3, head=head)
    assert_agrees(*build(replace(empty, bias=empty.bias + 1), precision=precision, tolerance=1))
    full, _ = random_network(2, 4, 3, head=head)
    blind = replace(full, layer=Layer(np.zeros(2), np.zeros(2), np.zeros((4, 2)), np.ones((1, 1))))
    assert_agrees(*build(blind, precision=precision))


@each_precision
def test_limits_are_exact_and_an_output_beyond_its_range_is_flagged(precision):
    network, X = in_units(*random_network(1, 6), inputs=(0.05, 0.03))
    middle = float(np.median(network.predict(X)))
    ranges = {"x0": (0, 0.1), "y0": (middle, middle + 100)}
    generated, firmware = build(network, precision=precision, ranges=ranges)
    rows = np.float32(
        [[-0.0], [0], [0.1], [-1e-45], [np.nextafter(np.float32(0.1), np.float32(1))]]
    )
    _, wide = build(network, precision=precision, ranges=ranges | {"y0": (-100, 100)})
    calls = wide.call("model_predict", rows, 1)
    assert calls.returns.tolist() == [OK] * 3 + [OUT_OF_RANGE] * 2
    assert calls.outputs[3:].tolist() == calls.outputs[1:3].tolist()
    X = X[(X[:, 0] > 0) & (X[:, 0] < 0.1) & (abs(network.predict(X) - middle) > 0.02)]
    calls = firmware.call("model_predict", X, 1)
    assert (calls.returns == np.where(network.predict(X) < middle, OUT_OF_RANGE, OK)).all()
    assert calls.outputs.min() == pytest.approx(middle, abs=1e-3)
    assert_agrees(generated, firmware)


@pytest.mark.parametrize("precision", [*PRECISIONS, "auto"])
def test_cancelling_weights_are_refused_with_the_fix(precision, tmp_path):
    from sklearn.gaussian_process import GaussianProcessRegressor

    rng = np.random.default_rng(0)
    X = rng.uniform(0, 2 * np.pi, (60, 1))
    process = GaussianProcessRegressor(alpha=1e-10, optimizer=None).fit(
        X, np.sin(X[:, 0]) + rng.normal(0, 0.1, 60)
    )
    with pytest.raises(CheckFailed, match="rbfgen reduce"):
        rbfgen.export(
            rbfgen.from_estimator(process, X), tmp_path, target="host", precision=precision
        )
    assert not list(tmp_path.iterdir())


def test_auto_takes_the_fastest_precision_that_is_exact_enough():
    network, _ = random_network()

    def chosen(target, tolerance):
        return generate(network, ExportOptions(target, "auto", tolerance=tolerance)).precision

    assert [chosen("cortex-m0", 5e-3), chosen("cortex-m0", 2e-5)] == ["q15", "q31"]
    assert [chosen("cortex-m4f", 5e-3), chosen("cortex-m4f", 2e-5)] == ["q15", "float32"]


@each_precision
def test_the_same_model_gives_the_same_bytes(precision, tmp_path):
    network, X = random_network()
    network.save(tmp_path / "model.json")
    options = ExportOptions("cortex-m", precision)
    first = generate(network, options)
    assert generate(rbfgen.load(tmp_path / "model.json"), options).files == first.files
    assert generate(network, Record.find(first.header).options).files == first.files
    assert generate(network, replace(options, data=X)).source == first.source
