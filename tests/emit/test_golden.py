"""A few exports, kept whole, so that each change to the generated C shows as a diff.

After a change that is meant, write them again with `make golden`.
"""

from dataclasses import replace
from pathlib import Path

import pytest

import rbfgen
from rbfgen.emit import ExportOptions, generate

GOLDEN = Path(__file__).with_name("golden")
# The name of each export, its model in that folder, and its options.
EXPORTS = {
    "generic_q15": ("pump", ExportOptions("generic", "q15")),
    "m4_q15": ("pump", ExportOptions("cortex-m4", "q15")),
    "m4f_float32": ("pump", ExportOptions("cortex-m4f", "float32")),
    "m0plus_q15": ("kinds", ExportOptions("cortex-m0plus", "q15")),
    "m3_q31": ("kinds", ExportOptions("cortex-m3", "q31")),
}


def fresh_files(name):
    model, options = EXPORTS[name]
    return generate(rbfgen.load(GOLDEN / f"{model}.json"), replace(options, name=name)).files


@pytest.mark.parametrize("name", EXPORTS)
def test_the_c_is_as_it_was(name):
    for file, text in fresh_files(name).items():
        assert text == (GOLDEN / file).read_text(encoding="utf-8"), "if meant, run `make golden`"


if __name__ == "__main__":
    for export in EXPORTS:
        for file, text in fresh_files(export).items():
            (GOLDEN / file).write_text(text, encoding="utf-8", newline="\n")
