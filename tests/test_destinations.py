"""No command destroys a file that it did not write, and none crashes if it cannot print."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import rbfgen
from rbfgen.errors import InputError
from tests.packages.helpers import snapshot
from tests.support import random_network, rbfgen_cli

READBACK = "readback m.json state.bin --header m.h -o"


@pytest.fixture(autouse=True)
def network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    network, X = random_network(2, 4)
    network.save("m.json")
    for name in ("a.csv", "other.csv"):
        table = np.column_stack([X, network.predict(X)])
        np.savetxt(name, table, delimiter=",", header="x0,x1,y0", comments="")
    for name in ("main.c", "m.h"):
        Path(name).write_text('/* {"format": "rbfgen"} */')
    Path("state.bin").write_bytes(bytes(range(128, 200)))
    os.link("m.json", "same.json")
    return network


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("train a.csv -o other.csv", "not generated"),
        ("train missing.csv -o main.c", "not generated"),  # before the table is even read
        (f"{READBACK} state.bin", "not generated"),
        (f"{READBACK} m.json", "its own source"),
        ("reduce m.json a.csv -o same.json", "its own source"),
        ("reduce m.json a.csv -o other.csv", "not generated"),
        ("report m.json --html m.json", "not generated"),
        ("export m.json --target host --name main", "not generated"),
    ],
)
def test_a_command_leaves_other_files_alone(command, words):
    before = snapshot(Path())
    result = rbfgen_cli(*command.split())
    assert result.exit_code == 2 and words in result.stderr
    assert snapshot(Path()) == before


def test_save_replaces_a_model_in_any_state_and_nothing_else(network):
    text, path = Path("m.json").read_text(), Path("new.json")
    in_order = json.dumps(json.loads(text), sort_keys=True)
    for model in ("", text[:9], text[:99], f"\ufeff{text}", f"<<<<<<< HEAD\n{text}", in_order):
        path.write_text(model, "utf-8")
        network.save(path)
        assert rbfgen.load(path).fingerprint == network.fingerprint
    for other in ("{}", f'{{"model": {text}}}', '{"format": "other", "version": 1}', "\0" * 9):
        path.write_text(other)
        with pytest.raises(InputError, match="not generated"):
            network.save(path)
        assert path.read_text() == other


@pytest.mark.parametrize("command", ["--version", "targets", "predict m.json a.csv"])
def test_a_full_disk_or_a_closed_pipe_gets_a_message(command):
    reader, writer = os.pipe()
    os.close(reader)
    for sink, cause in (("/dev/full", "No space left on device"), (writer, "Broken pipe")):
        with open(sink, "w") as stdout:  # noqa: PTH123, as one sink is a descriptor
            done = subprocess.run(
                [sys.executable, "-m", "rbfgen", *command.split()],
                stdout=stdout,
                stderr=subprocess.PIPE,
                text=True,
            )
        assert (done.returncode, done.stderr) == (2, f"Error: cannot write the output: {cause}.\n")
