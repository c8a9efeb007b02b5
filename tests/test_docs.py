"""The manual's examples run, and its links lead somewhere."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import rbfgen
from docs.guides.pictures import draw
from tests.manual import examples, follow, run_commands
from tests.support import ROOT, need

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
GUIDES = sorted((ROOT / "docs/guides").glob("*.md"))


@pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.stem)
def test_a_guide_leads_from_an_empty_folder_to_running_c(guide, tmp_path, monkeypatch):
    need("gcc", "arm-none-eabi-gcc")
    assert [language for language, _ in examples(guide, r"\w+")][-3:] == ["c", "sh", "text"]
    monkeypatch.chdir(tmp_path)
    follow(guide)
    draw(guide.stem, picture := tmp_path / "picture.svg")
    assert picture.stat().st_size < 40_000


@pytest.fixture(scope="module")
def pump(tmp_path_factory):
    """A folder as the README's first example leaves it."""
    folder = tmp_path_factory.mktemp("pump")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        run_commands(examples(PAGES[0])[0][1])
    shutil.copy(folder / "pump.csv", folder / "test.csv")
    return folder


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, pump, tmp_path, monkeypatch):
    need("gcc", "arm-none-eabi-gcc")
    monkeypatch.chdir(shutil.copytree(pump, tmp_path / "work"))
    table = np.loadtxt("pump.csv", delimiter=",", skiprows=1)
    X, y = table[:, 1:-1], table[:, -1]
    names = {"X": X, "y": y, "rows": X[:4], "rbfgen": rbfgen, "np": np}
    names["net"] = rbfgen.load("pump.json")
    names["fitted_pipeline"] = make_pipeline(StandardScaler(), SVR(C=100)).fit(X, y)
    names["header"], names["source"] = Path("pump.h").read_text(), Path("pump.c").read_text()
    for language, code in examples(page):
        if language == "sh":
            run_commands(code)
        else:
            exec(code, names)


def test_the_c_in_the_readme_predicts(pump, tmp_path):
    need("gcc")
    include, body = examples(PAGES[0], "c")[0][1].split("\n", 1)
    (tmp_path / "main.c").write_text(
        f'#include <stdio.h>\n{include}\n#define use(x) printf("%f", x)\nint main(void) {{{body}}}'
    )
    build = ["gcc", "-Wall", "-Werror", f"-I{pump}", "main.c", pump / "pump.c", "-o", "main"]
    subprocess.run(build, cwd=tmp_path, check=True)
    expected = rbfgen.load(pump / "pump.json").predict([[2100, 60, 25]])
    assert float(subprocess.check_output(tmp_path / "main")) == pytest.approx(expected.item(), 1e-4)


@pytest.mark.parametrize("page", PAGES + GUIDES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        text = (page.parent / (path or page.name)).read_text("utf-8")
        headings = re.findall(r"^#+ (.*)", text, re.M)
        slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        assert not anchor or anchor in slugs
