import json
import re
from dataclasses import replace

import numpy as np
import pytest

from rbfgen.model.novelty import fit_novelty_layer
from rbfgen.targets import TARGETS
from tests.support import need, random_network, rbfgen_cli
from tests.verify.helpers import edit, exported, saved, verified, wrap

FLOAT = r"-?\d+\.\d+(?:e[-+]?\d+)?f"


@pytest.mark.parametrize(
    ("target", "precision", "head", "kernel"),
    [
        ("host", "float32", "vote", "portable"),
        ("generic", "q31", "binary", "portable"),
        ("cortex-m", "float32", "regression", "vfp"),
        ("cortex-m0", "q15", "regression", "thumb1"),
        ("cortex-m0plus", "q31", "regression", "thumb1"),
        ("cortex-m3", "q15", "argmax", "scalar32"),
        ("cortex-m4", "q15", "vote", "dsp"),
        ("cortex-m4f", "float32", "argmax", "vfp"),
        ("cortex-m7", "q15", "regression", "dsp"),
        ("cortex-m33", "q15", "regression", "dsp"),
        ("cortex-m55", "float32", "regression", "helium"),
        ("riscv32", "q15", "regression", "scalar32"),
        ("avr", "q15", "regression", "portable"),
    ],
)
def test_every_target_verifies(tmp_path, target, precision, head, kernel):
    model = saved(tmp_path, 3, 8, 3, head=head)
    result = verified(model, "--precision", precision, "--json", target=target)
    assert result.exit_code == 0, result.stderr
    report = json.loads(result.stdout)
    assert (report["passed"], report["precision"], report["kernel"]) == (True, precision, kernel)
    assert report["cases"] > report["rows"] >= 32
    if unit := TARGETS[target].unit:
        assert 0 < report[f"mean_{unit}"] <= report[f"worst_{unit}"]
        assert report["flash"] > 100
        assert report["ram"] == 0


def test_the_text_gives_error_sizes_and_modelled_cycles(tmp_path):
    result = verified(saved(tmp_path), "--cflags", "-DPUMP_PORTABLE -Os", target="cortex-m4f")
    for words in ("Passed", "portable kernel", "largest error", "flash", "stack", "worst cycles"):
        assert words in result.stdout
    assert "modelled" in result.stdout


def test_strict_and_whole_program_flags_do_not_upset_the_harness(tmp_path):
    flags = "-flto -std=c99 -Wall -Wextra -Wpedantic -Wconversion -Werror -fvisibility=hidden"
    for target in ("host", "cortex-m4f"):
        assert verified(saved(tmp_path), "--cflags", flags, target=target).exit_code == 0


def test_data_is_matched_by_name_and_refused_rows_are_counted(tmp_path):
    rows = random_network()[1][:20, ::-1].copy()
    rows[3, 0] = 1e12
    np.savetxt(tmp_path / "rows.csv", rows, delimiter=",", header="x2,x1,x0", comments="")
    options = ("--precision", "q15", "--data", tmp_path / "rows.csv", "--json")
    report = json.loads(verified(saved(tmp_path), *options).stdout)
    assert (report["passed"], report["rows"], report["refused_rows"]) == (True, 19, 1)


def test_source_takes_its_options_from_the_header(tmp_path):
    model = saved(tmp_path)
    exported(model, "--precision", "q31", "--name", "a", "--scale", "x1=1e4", "--range", "x1=0:9")
    options = ("--source", tmp_path, "--cflags=-Ofast", "--json")
    result = verified(model, *options, target="cortex-m0plus")
    report = json.loads(result.stdout)
    assert (result.stderr, report["precision"], report["kernel"]) == ("", "q31", "thumb1")

    result = verified(model, "--source", tmp_path, "--precision", "q15")
    assert result.exit_code == 1
    assert "exported with --precision q31" in result.stderr


def test_source_runs_on_the_recorded_target_by_default(tmp_path):
    need("arm-none-eabi-gcc")
    model = saved(tmp_path)
    header = exported(model, "--precision", "q15", target="cortex-m0").with_suffix(".h")
    result = rbfgen_cli("verify", model, "--source", tmp_path, "--json")
    assert json.loads(result.stdout)["target"] == "cortex-m0"
    edit(header, r"/\* For rbfgen.*", "")
    for source in (("--source", tmp_path), ()):
        result = rbfgen_cli("verify", model, *source)
        assert result.exit_code == 2
        assert "--target" in result.stderr


@pytest.mark.parametrize("precision", ["float32", "q15"])
@pytest.mark.parametrize("place", [0, 0.4, 0.99])
def test_a_changed_centre_or_weight_fails(tmp_path, precision, place):
    model = saved(tmp_path, 2, 12)
    source = exported(model, "--precision", precision, target="generic")
    table = re.search(r"pump_tiles\[.*?\};", source.read_text(), re.DOTALL)[0]
    numbers = [n for n in re.findall(f"{FLOAT}|0x[0-9A-F]+u", table) if n.strip("0x.uf-")]
    number = numbers[int(place * len(numbers))]
    if precision == "float32":
        changed = f"{float(number[:-1]) * 1.01:.8e}f"
    else:
        changed = f"{int(number[:-1], 16) ^ 0x00400040:#x}u"
    edit(source, re.escape(number), changed)
    result = verified(model, "--source", tmp_path)
    assert result.exit_code == 1
    assert "gives a wrong output[0]" in result.stderr


@pytest.mark.parametrize(
    ("precision", "function", "fault", "message"),
    [
        (
            "float32",
            "predict",
            "if (status == PUMP_OUT_OF_RANGE) status = 0;",
            "OK in place of OUT",
        ),
        ("float32", "predict", "if (status == -1) status = -2;", "in place of INVALID_INPUT"),
        ("float32", "predict", "if (input[2] == PUMP_INPUT_X2_MAX) status = -2;", "in place of OK"),
        ("float32", "predict", "if (status == -1) output[0] = input[0];", "wrong output"),
        ("q15", "predict", "output[0] *= 1.01f;", "pump_predict gives a wrong output"),
        ("q15", "predict_fixed", "if (input[1] == INT32_MIN) status = 0;", "wrong status"),
        ("q15", "predict_fixed", "output[0] ^= 1;", "pump_predict_fixed gives a wrong output"),
        ("float32", "predict", "if (status) __builtin_trap();", "crashed"),
    ],
)
def test_wrong_behaviour_fails(tmp_path, precision, function, fault, message):
    model = saved(tmp_path)
    source = exported(model, "--precision", precision)
    wrap(source, function, after=fault)
    result = verified(model, "--source", tmp_path, "--json")
    assert (result.exit_code, json.loads(result.stdout)["passed"]) == (1, False)
    assert message in result.stderr


def test_a_removed_range_check_fails_on_a_chip(tmp_path):
    model = saved(tmp_path)
    edit(exported(model), r"> row->ranks", "> 0xFFFFFFFFu")
    result = verified(model, "--source", tmp_path, target="cortex-m4f")
    assert result.exit_code == 1
    assert "wrong status" in result.stderr


def test_the_selftest_is_run(tmp_path):
    model = saved(tmp_path)
    source = exported(model, "--with", "selftest")
    assert verified(model, "--source", tmp_path).exit_code == 0
    edit(source, "checksum = 0u", "checksum = 1u")
    assert "pump_selftest returns -5" in verified(model, "--source", tmp_path).stderr


@pytest.mark.parametrize("precision", ["float32", "q15"])
def test_probabilities_and_novelty_are_checked(tmp_path, precision):
    network, X = random_network(3, 8, 3, head="argmax")
    model = tmp_path / "pump.json"
    replace(network, novelty_layer=fit_novelty_layer(X)).save(model)
    source = exported(model, "--precision", precision, "--with", "proba,novelty")
    result = verified(model, "--source", tmp_path)
    assert (result.exit_code, result.stderr) == (0, "")
    assert "Also run and checked: proba, novelty" in result.stdout
    edit(source, r"1\.0f / total", "1.01f / total")
    edit(source, r"place->score = score;", "place->score = 2 * score;")
    stderr = verified(model, "--source", tmp_path).stderr
    assert "pump_predict_proba is wrong" in stderr
    assert "pump_novelty is wrong" in stderr


def test_an_export_that_met_its_tolerance_on_data_verifies_without_the_data(tmp_path):
    model, rows = saved(tmp_path), tmp_path / "rows.csv"
    np.savetxt(rows, random_network()[1][:1], delimiter=",", header="x0,x1,x2", comments="")
    q15 = ("--precision", "q15", "--data", rows)
    error = json.loads(verified(model, *q15, "--json").stdout)["max_error"][0]
    tolerance = 1.01 * error / random_network()[0].outputs[0].span
    exported(model, *q15, "--tolerance", tolerance)
    result = verified(model, "--source", tmp_path)
    assert result.exit_code == 0
    assert "Give --data" in result.stderr
    assert verified(model, "--source", tmp_path, "--tolerance", tolerance).exit_code == 1


def test_swapped_classes_fail(tmp_path):
    model = saved(tmp_path, 3, 10, 3, head="argmax")
    source = exported(model)
    edit(source, r"\nint pump_classify\(", "\nstatic int original(")
    swap = "int pump_classify(const float *x) { int k = original(x); return k > 0 ? 3 - k : k; }"
    source.write_text(f"{source.read_text()}\n{swap}\n")
    assert "pump_classify gives a wrong class" in verified(model, "--source", tmp_path).stderr


def test_a_changed_scale_in_the_header_fails(tmp_path):
    model = saved(tmp_path)
    header = exported(model, "--precision", "q15").with_suffix(".h")
    edit(header, r"(PUMP_INPUT_X1_SCALE +INT32_C\(1)", r"\g<1>0")
    result = verified(model, "--source", tmp_path)
    assert result.exit_code == 1
    assert "PUMP_INPUT_X1_SCALE" in result.stderr


def test_files_from_another_model_fail_even_without_their_record(tmp_path):
    header = exported(saved(tmp_path, seed=1)).with_suffix(".h")
    model = saved(tmp_path, seed=2)
    result = verified(model, "--source", tmp_path)
    assert result.exit_code == 1
    assert "another model" in result.stderr
    edit(header, r"/\* For rbfgen.*", "")
    result = verified(model, "--source", tmp_path)
    assert result.exit_code == 1
    assert "pump_predict gives a wrong" in result.stderr


def test_edits_that_change_nothing_pass(tmp_path):
    model = saved(tmp_path)
    edit(exported(model), "\n#include", "\n/* reviewed */\n#include")
    result = verified(model, "--source", tmp_path)
    assert result.exit_code == 0
    assert "differs from a fresh export" in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--source", "."], "has no pump.h"),
        (["--source", "absent"], "is not a folder"),
        (["--cc", "no-such-compiler"], "no-such-compiler was not found"),
        (["--cflags", "'-O2"], "cannot split"),
        (["--cflags=-fno-such-flag"], "no-such-flag"),
    ],
)
def test_bad_usage_exits_2(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    result = verified(saved(tmp_path), *options)
    assert result.exit_code == 2
    assert message in result.stderr
