"""The built wheel in a Windows Python with MinGW, under Wine."""

import json
import os
import subprocess
import zipfile

import numpy as np
import pytest

from tests.install.building import wheel
from tests.support import need, tool

# Starting Python under Wine is slow, so one process asks all of this.
PROBES = r"""
import json, pathlib, shutil, numpy, rbfgen
from rbfgen.errors import MissingTool
from rbfgen.run.toolchain import find_toolchain, split_flags
from rbfgen.targets import find_target

network = rbfgen.load("model.json")
rows = numpy.array([[0.1, 0.2], [-0.5, 0.4]])
try:
    find_toolchain(find_target("cortex-m"))
except MissingTool as error:
    hint = str(error)
print(json.dumps({
    "package": rbfgen.__file__,
    "gap": abs(rbfgen.compile(network).predict(rows) - network.predict(rows)).max(),
    "objdump": find_toolchain(find_target("host"), shutil.which("gcc")).binutil("objdump"),
    "flags": split_flags(r'-IC:\sdk\inc "-IC:\my sdk\inc"'),
    "hint": hint,
}))
"""


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


@pytest.fixture
def python(copy_source, tmp_path):
    """Runs Python with its output redirected, in a folder that has a space in its name."""
    need("wine")
    home = tool("windows/python.exe").parent
    with zipfile.ZipFile(wheel(copy_source(tmp_path))) as archive:
        archive.extractall(tmp_path / "installed")
    (tmp_path / "my work").mkdir()
    environment = os.environ | {
        "WINEPREFIX": str(tmp_path / "wine"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree=;mshtml=;ucrtbase=n,b",
        "WINEPATH": ";".join(
            windows_path(home / folder) for folder in ("", "Library/bin", "Library/mingw-w64/bin")
        ),
        "PYTHONPATH": windows_path(tmp_path / "installed"),
        "LC_ALL": "C.UTF-8",  # so that Wine can name any file; Python still sees cp1252
    }

    # Started first and kept, Wine's own processes do not inherit Python's pipes and hold them open.
    (tmp_path / "wine").mkdir()
    quietly = {"env": environment, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run(["wineserver", "--persistent=120"], check=True, **quietly)
    subprocess.run(["wine", "wineboot"], check=True, **quietly)

    def run(*arguments):
        done = subprocess.run(
            ["wine", home / "python.exe", *arguments],
            cwd=tmp_path / "my work",
            env=environment,
            input=b"",
            capture_output=True,
            timeout=300,
        )
        assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
        return done.stdout.decode()

    yield run
    subprocess.run(["wineserver", "--kill"], env=environment)


def test_the_main_job_runs_on_windows(python, tmp_path):
    work = tmp_path / "my work"
    X = np.random.default_rng(0).uniform(-1, 1, (80, 2))
    rows = np.column_stack([X, np.sin(2 * X[:, 0]) + X[:, 1]])
    header = "speed,valve,Δp"
    np.savetxt(work / "log.csv", rows, delimiter=",", header=header, comments="", encoding="utf-8")

    def rbfgen(*arguments):
        return python("-m", "rbfgen", *arguments)

    assert "Δp" in rbfgen("train", "log.csv", "--centers", "8")
    lines = rbfgen("predict", "model.json", "log.csv").splitlines()
    assert lines[0] == "Δp"
    assert np.array(lines[1:], float) == pytest.approx(rows[:, 2], abs=0.2)
    rbfgen("export", "model.json", "--target", "cortex-m", "--precision", "q15")

    (work / "my sdk").mkdir()
    (work / "my sdk/board.h").touch()
    flags = f'--cflags="-I{windows_path(work / "my sdk")}" -include board.h'
    verify = ("verify", "model.json", "--target=host", "--source=.", flags)
    assert json.loads(rbfgen(*verify, "--json"))["passed"]

    found = json.loads(python("-c", PROBES))
    assert found["package"].startswith(windows_path(tmp_path / "installed"))
    assert found["gap"] < 1e-3
    assert found["objdump"].lower().endswith(r"mingw-w64\bin\objdump.exe")
    assert found["flags"] == [r"-IC:\sdk\inc", r"-IC:\my sdk\inc"]
    assert "winget install" in found["hint"]
