"""Each way to install rbfgen gives a copy that does the main job far from the checkout."""

import json
import shutil
import sysconfig
import venv
from pathlib import Path

import numpy as np
import pytest

from tests.install.building import built, run
from tests.support import need

WHERE = """
import rbfgen, rbfgen.emit.environment, rbfgen.run.tools
print(rbfgen.__file__)
print(rbfgen.emit.environment.environment().get_template("header.h.j2").filename)
print(rbfgen.run.tools.HARNESS)
"""


def wheel_from_sdist(source):
    return built(source)  # which builds an sdist, and the wheel from that


def git_url(source):
    need("git")
    settings = ("user.name=test", "user.email=test@example.invalid", "commit.gpgsign=false")
    for step in (["init"], ["add", "."], ["commit", "-m", "snapshot"]):
        run("git", *(word for setting in settings for word in ("-c", setting)), *step, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("requirement", [wheel_from_sdist, git_url])
def test_an_install_does_the_main_job(requirement, copy_source, tmp_path):
    need("gcc")
    source = copy_source(tmp_path)
    home, work = tmp_path / "venv", tmp_path / "work"
    venv.create(home, symlinks=True)
    python, rbfgen = home / "bin/python", home / "bin/rbfgen"
    packages = next(home.glob("lib/*/site-packages"))
    # The dependencies are borrowed. Path files there are not read, so the checkout stays unseen.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    offline = ("--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed")
    run(python, "-m", "pip", "install", "--no-compile", *offline, requirement(source), cwd=tmp_path)

    def templates(folder):
        return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}

    assert templates(packages / "rbfgen/templates") == templates(source / "rbfgen/templates")
    shutil.rmtree(source)
    work.mkdir()
    places = run(python, "-c", WHERE, cwd=work).splitlines()
    assert [Path(place).resolve().is_relative_to(packages.resolve()) for place in places] == [
        True
    ] * 3

    X = np.random.default_rng(0).uniform(-1, 1, (80, 2))
    rows = np.column_stack([X, np.sin(2 * X[:, 0]) + X[:, 1]])
    np.savetxt(work / "log.csv", rows, delimiter=",", header="speed,valve,flow", comments="")
    run(rbfgen, "train", "log.csv", "--method", "classic", "--centers", "6", cwd=work)
    run(rbfgen, "export", "model.json", "--target", "cortex-m", cwd=work)
    verdict = run(rbfgen, "verify", "model.json", "--target=host", "--source=.", "--json", cwd=work)
    assert json.loads(verdict)["passed"]
