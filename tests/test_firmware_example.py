"""The example project, built by its own Makefile and run in QEMU."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import rbfgen
from tests.support import need

EXAMPLE = Path(__file__).parents[1] / "firmware_example"
CORES = ("m4f", "m0plus")


def make(build, *words):
    need("make", "arm-none-eabi-gcc", "qemu-system-arm")
    python = shlex.quote(sys.executable)
    tools = [f"BUILD={build}", f"PYTHON={python}", f"RBFGEN={python} -m rbfgen"]
    command = ["make", "--silent", "-C", EXAMPLE, *tools, *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=900)


def succeeds(build, *words):
    done = make(build, *words)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def exits_with_1(build, *words):
    done = make(build, *words)
    assert re.search(rf"{words[0]}\] Error 1$", done.stderr, re.MULTILINE), (
        done.stdout + done.stderr
    )
    return done.stdout + done.stderr


def figures(text, label):
    line = re.search(rf"^{label}(.*)$", text, re.MULTILINE)[1]
    return [float(number) for number in re.findall(r"\d+\.?\d*", line)]


def spoil(path, change):
    change(rbfgen.load(path)).save(path)


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """Shared, so that each model is trained once. A test that changes it takes a copy."""
    return tmp_path_factory.mktemp("firmware")


def copy_with(build, target, folder):
    succeeds(build, build / target)
    return shutil.copytree(build, folder / "build")


@pytest.mark.parametrize("core", CORES)
def test_the_field_is_reconstructed_within_its_period(build, core):
    text = succeeds(build, f"run-field-{core}", f"deadline-{core}")
    assert "PASS" in text
    assert rbfgen.load(build / "field.json").layer.centers.shape == (500, 2)
    assert figures(text, "points:") == [1000]
    assert 0 < figures(text, "mean error:")[0] < 1
    assert figures(text, "slowest call:")[0] > 0
    assert 0 < float(re.search(r"at most (\S+) ms", text)[1]) < 20


def test_the_table_takes_at_most_250_cycles_and_less_flash_than_the_centres(build):
    assert "PASS" in succeeds(build, "run-field-table", "deadline-table", "deadline-m0plus")
    table, centers = (
        json.loads((build / core / "verified.json").read_text()) for core in ("table", "m0plus")
    )
    assert table["worst_cycles"] <= 250 and table["flash"] <= centers["flash"]


def test_the_q15_image_links_no_float_code(build):
    image = build / "m0plus/field.elf"
    succeeds(build, image)
    listing = subprocess.check_output(["arm-none-eabi-nm", image], text=True)
    symbols = {line.split()[-1] for line in listing.splitlines()}
    assert "field_predict_fixed" in symbols and "field_predict" not in symbols
    # With no FPU, each float operation is a call to one of the run-time's helpers.
    helpers = {symbol for symbol in symbols if symbol.startswith("__aeabi_")}
    assert helpers and all("idiv" in name or "ldiv" in name for name in helpers), helpers


@pytest.mark.parametrize("core", CORES)
def test_a_model_that_reads_2_kelvin_high_fails(build, tmp_path, core):
    copy = copy_with(build, "field.json", tmp_path)
    spoil(copy / "field.json", lambda network: replace(network, bias=network.bias + 2))
    text = exits_with_1(copy, f"run-field-{core}")
    assert "FAIL" in text and figures(text, "mean error:")[0] > 1.5


def test_too_many_calls_miss_the_deadline(build, tmp_path):
    copy = copy_with(build, "m4f/verified.json", tmp_path)
    (copy / "m4f/field.elf").unlink(missing_ok=True)
    assert "misses the period" in exits_with_1(copy, "deadline-m4f", "CALLS_PER_PERIOD=1000")
    text = exits_with_1(copy, "run-field-m4f", "CALLS_PER_PERIOD=1000")
    assert figures(text, "missed deadlines:") == [1]


def test_learning_keeps_the_heater_on_its_profile(build):
    text = succeeds(build, "run-heater")
    pid, frozen, learning = (
        figures(text, name) for name in ("fixed PID", "frozen model", "learning model")
    )
    assert "PASS" in text
    assert pid[0] < 0.15, "a badly tuned rival proves nothing"
    assert max(learning) < 2 * pid[0]
    assert learning[1] - learning[0] < 0.1 * (frozen[1] - frozen[0])


def test_a_heater_model_of_the_wrong_sign_fails(build, tmp_path):
    copy = copy_with(build, "heater.json", tmp_path)
    spoil(
        copy / "heater.json",
        lambda network: replace(network, weights=-network.weights, bias=-network.bias),
    )
    assert "FAIL" in exits_with_1(copy, "run-heater")


def test_a_taught_fan_is_quiet_until_its_bearing_fails(build):
    text = succeeds(build, "run-vibration")
    assert "PASS" in text
    assert figures(text, "before teaching")[0] == figures(text, "failing bearing")[0] == 100
    assert figures(text, "after teaching")[0] <= 3


def test_a_fan_that_is_not_taught_fails(build, tmp_path):
    copy = copy_with(build, "vibration/fan.c", tmp_path)
    (copy / "vibration/fan.elf").unlink(missing_ok=True)
    assert "FAIL" in exits_with_1(copy, "run-vibration", "TAUGHT_WINDOWS=0")
