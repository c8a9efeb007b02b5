"""Each manifest, judged by the tool that reads it, or else by that tool's published rules."""

import json
import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.packages.helpers import attempt, exported
from tests.support import tool

NAMES = ["pump", "p" * 64]
PLATFORMIO = """
from platformio.package.manifest.parser import ManifestParserFactory
from platformio.package.manifest.schema import ManifestSchema
ManifestSchema().load_manifest(ManifestParserFactory.new_from_dir("package").as_dict())
"""
ESP_IDF = """
from idf_component_tools.manager import ManifestManager
ManifestManager("package", "pump").load()
"""


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("kind", "manifest", "script"),
    [("platformio", "library.json", PLATFORMIO), ("esp-idf", "idf_component.yml", ESP_IDF)],
    ids=["platformio", "esp-idf"],
)
def test_a_tool_accepts_its_manifest(model, kind, manifest, script, name):
    exported(model, "--package", kind, "--name", name, "-o", "package")
    judge = (tool("manifests/bin/python"), "-I", "-c", script)
    verdict = attempt(*judge)
    assert verdict.returncode == 0, verdict.stdout
    path = Path("package", manifest)
    path.write_text(path.read_text().replace("1.0.0", "first"))
    assert "version" in attempt(*judge).stdout.lower(), "the tool must be able to refuse"


@pytest.mark.parametrize("name", NAMES)
def test_platformio_finds_the_header(model, name):
    exported(model, "--package", "platformio", "--name", name, "-o", "package")
    header = json.loads(Path("package/library.json").read_text())["headers"]
    assert Path("package/include", header).exists() and Path(f"package/src/{name}.c").exists()


@pytest.mark.parametrize("name", NAMES)
def test_library_properties_meets_the_rules_of_arduino_lint(model, name):
    exported(model, "--package", "arduino", "--name", name, "-o", "package")
    text = Path("package/library.properties").read_text()
    fields = dict(re.findall(r"^(\w+)=(.*)$", text, re.M))
    required = ("version", "author", "maintainer", "sentence", "paragraph", "architectures")
    assert all(fields[field] for field in required)
    assert re.fullmatch(r"[A-Za-z0-9][\w .-]{0,62}", fields["name"])
    assert re.fullmatch(r"\d+\.\d+\.\d+", fields["version"])
    assert not fields["paragraph"].startswith(fields["sentence"])
    assert fields["category"] == "Data Processing"
    assert urlsplit(fields["url"]).scheme == "https" and urlsplit(fields["url"]).hostname
    assert Path("package/src", fields["includes"]).exists()
    assert Path("package/examples/Predict/Predict.ino").exists()
