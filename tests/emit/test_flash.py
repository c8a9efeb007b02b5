"""Tables stay in flash on the chips that would copy a plain const array to RAM."""

import re

import pytest

from rbfgen.emit import ExportOptions, generate
from rbfgen.run.tools import BuildFailed, run_build_step
from tests.emit.built import PRECISIONS, STRICT, assert_agrees, build
from tests.support import need, random_network

AVR = ("avr-gcc", "-mmcu=atmega328p")
ESP8266 = ("xtensa-lx106-elf-gcc", "-DESP8266", "-mlongcalls", "-mtext-section-literals")


def compile_in(folder, generated, *command):
    for name, text in generated.files.items():
        (folder / name).write_text(text)
    run_build_step([*command, "-std=c99", "-ffreestanding", "-c", "model.c"], folder)


@pytest.mark.parametrize("compiler", [AVR, ESP8266], ids=["avr", "esp8266"])
def test_an_export_for_another_chip_fails_with_the_fix(compiler, tmp_path):
    generated = generate(random_network()[0], ExportOptions(target="cortex-m"))
    with pytest.raises(BuildFailed, match="Export again with --target generic"):
        compile_in(tmp_path, generated, *compiler)


@pytest.mark.parametrize("level", ["-Os", "-O2"])
@pytest.mark.parametrize("precision", PRECISIONS)
def test_an_esp8266_keeps_its_tables_in_flash_and_reads_whole_words(precision, level, tmp_path):
    network, _ = random_network(3, 40, 2)
    options = ExportOptions("generic", precision, tolerance=0.05, features=("selftest",))
    compile_in(tmp_path, generate(network, options), *ESP8266, *STRICT, level)
    listing = run_build_step(["xtensa-lx106-elf-size", "-A", "model.o"], tmp_path)
    sizes = {name: int(size) for name, size in re.findall(r"^(\.\S+) +(\d+)", listing, re.M)}
    assert sum(size for name, size in sizes.items() if name.startswith(".irom.text.")) > 400
    assert sum(size for name, size in sizes.items() if re.match(r"\.(ro)?data|\.bss", name)) < 64
    if precision != "q15":  # which also has arrays of 16 bits on its stack
        code = run_build_step(["xtensa-lx106-elf-objdump", "-d", "model.o"], tmp_path)
        assert "l32i" in code and not re.search(r"\bl(8ui|16[us]i)\b", code)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_the_reads_of_an_esp8266_give_the_same_answers(precision):
    network, _ = random_network(3, 9, 2)
    assert_agrees(*build(network, "generic", cflags=["-DESP8266"], precision=precision))


FAR_MAIN = """
#include <avr/pgmspace.h>
#include "model.h"
#define FILL(name) const char name[22000] PROGMEM __attribute__((used)) = {1}
FILL(font); FILL(sound); FILL(picture);
float input[MODEL_N_INPUTS], output[MODEL_N_OUTPUTS];
int main(void) { return model_predict(input, output) + model_selftest(); }
"""


@pytest.mark.parametrize("flags", [[], ["-flto"], ["-fdata-sections"]], ids=str)
def test_avr_tables_stay_within_reach_behind_66_kb_of_other_progmem(flags, tmp_path):
    need("avr-gcc")
    generated = generate(random_network()[0], ExportOptions(target="avr", features=["selftest"]))
    for name, text in (generated.files | {"main.c": FAR_MAIN}).items():
        (tmp_path / name).write_text(text)
    command = ["avr-gcc", "-mmcu=atmega2560", "-std=c99", "-Os", *flags, "main.c", "model.c"]
    run_build_step(command, tmp_path)
    listing = run_build_step(["avr-nm", "-S", "a.out"], tmp_path)
    ends = {
        name: int(start, 16) + int(size, 16)
        for start, size, name in re.findall(r"^(\w+) (\w+) \w (\w+)", listing, re.MULTILINE)
    }
    assert max(ends[name] for name in ("font", "sound", "picture")) > 2**16
    tables = re.findall(r"^static const \w+ (\w+)\[", generated.source, re.MULTILINE)
    assert max(ends[name] for name in tables if name in ends) < 2**16
