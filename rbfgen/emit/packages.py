"""The files that make an export a library of a build system, and where each of them goes."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rbfgen.emit.environment import environment
from rbfgen.emit.example import example_call
from rbfgen.emit.generate import Generated
from rbfgen.emit.rebuild import Origin, rebuild_rule
from rbfgen.emit.render import MARK
from rbfgen.errors import InputError
from rbfgen.files import read_generated_text


@dataclass(frozen=True)
class PackageLayout:
    header_folder: str
    source_folder: str
    templates: dict[str, str]  # by the file that each becomes; the first is the manifest


_SKETCH = {"examples/Predict/Predict.ino": "sketch.ino"}
LAYOUTS = {
    "cmake": PackageLayout("", "", {"CMakeLists.txt": "cmake/CMakeLists.txt"}),
    "arduino": PackageLayout(
        "src", "src", {"library.properties": "arduino/library.properties", **_SKETCH}
    ),
    "platformio": PackageLayout(
        "include", "src", {"library.json": "platformio/library.json", **_SKETCH}
    ),
    "zephyr": PackageLayout(
        "include",
        "src",
        {
            "zephyr/module.yml": "zephyr/module.yml",
            "CMakeLists.txt": "zephyr/CMakeLists.txt",
            "Kconfig": "zephyr/Kconfig",
            "samples/predict/CMakeLists.txt": "zephyr/sample.cmake",
            "samples/predict/prj.conf": "zephyr/prj.conf",
            "samples/predict/src/main.c": "main.c",
        },
    ),
    "esp-idf": PackageLayout(
        "include",
        "",
        {
            "idf_component.yml": "esp-idf/idf_component.yml",
            "CMakeLists.txt": "esp-idf/CMakeLists.txt",
            "examples/predict/CMakeLists.txt": "esp-idf/example.cmake",
            "examples/predict/main/CMakeLists.txt": "esp-idf/main.cmake",
            "examples/predict/main/main.c": "main.c",
        },
    ),
}
_PLAIN = PackageLayout("", "", {})
_BANNER = re.compile(rf"{re.escape(MARK)}: export ([A-Za-z]\w*) again with --package ([\w-]+)\.")


class Package(NamedTuple):
    name: str
    kind: str


def find_layout(kind: str | None) -> PackageLayout:
    if kind is not None and kind not in LAYOUTS:
        raise InputError(f"unknown package {kind!r}. Choose from: {', '.join(LAYOUTS)}.")
    return LAYOUTS[kind] if kind else _PLAIN


def c_paths(folder: Path, name: str, kind: str | None) -> tuple[Path, Path]:
    """Where the header and the source go."""
    layout = find_layout(kind)
    return folder / layout.header_folder / f"{name}.h", folder / layout.source_folder / f"{name}.c"


def package_files(
    generated: Generated, folder: Path, kind: str | None, origin: Origin | None
) -> dict[Path, str]:
    """Every file of the export. With no kind, that is the header and the source."""
    header, source = c_paths(folder, generated.name, kind)
    files = {header: generated.header, source: generated.source}
    if kind is None:
        return files
    network = generated.program.network
    summary = f"A radial-basis-function {'classifier' if network.classes else 'regressor'}."
    context = {
        "name": generated.name,
        "NAME": generated.name.upper(),
        "kind": kind,
        "banner": f"{MARK}: export {generated.name} again with --package {kind}.",
        "summary": summary,
        "features": generated.options.features,
        "uses_libm": "#include <math.h>" in generated.source,
        "example": example_call(generated),
        "rule": rebuild_rule(generated.options, folder, origin) if kind == "cmake" else None,
    }
    for path, template in find_layout(kind).templates.items():
        files[folder / path] = environment().get_template(f"packages/{template}.j2").render(context)
    return files


def package_in(folder: Path) -> Package | None:
    """The package that an earlier export wrote there, as its manifest says."""
    for kind, layout in LAYOUTS.items():
        found = _BANNER.search(read_existing(folder / next(iter(layout.templates))) or "")
        if found and found[2] == kind:
            return Package(found[1], kind)
    return None


def c_folders(folder: Path) -> tuple[Path, Path]:
    """The folders of the header and of the source, in what an earlier export wrote to."""
    package = package_in(folder)
    layout = find_layout(package.kind if package else None)
    return folder / layout.header_folder, folder / layout.source_folder


def read_existing(path: Path) -> str | None:
    try:
        return read_generated_text(path) if path.is_file() else None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
