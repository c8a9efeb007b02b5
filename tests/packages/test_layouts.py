"""Packages whose toolchains are not at hand, held against what their specifications ask."""

import json
import re
from pathlib import Path

import pytest

import rbfgen
from tests.packages.helpers import KINDS, ODD_NAMES, check_example, exported, renamed, run, snapshot
from tests.support import random_network, rbfgen_cli

# Stand-ins for the few commands that a module or a component may call, with the host's compiler.
ZEPHYR = """
macro(project name)
  _project(${name} C)
  add_executable(app)
  file(STRINGS prj.conf settings REGEX "^CONFIG_.*=y$")
  foreach(setting ${settings})
    string(REPLACE "=y" "" symbol ${setting})
    set(${symbol} y)
  endforeach()
  add_subdirectory(${EXTRA_ZEPHYR_MODULES} module)
endmacro()
function(zephyr_include_directories folder)
  include_directories(${folder})
  target_include_directories(app PRIVATE ${folder})
endfunction()
macro(zephyr_library_named name)
  set(library ${name})
  add_library(${name})
  target_link_libraries(app ${name})
endmacro()
function(zephyr_library_sources)
  target_sources(${library} PRIVATE ${ARGN})
endfunction()
"""
ESP_IDF = """
macro(project name)
  _project(${name} C)
  file(WRITE ${CMAKE_BINARY_DIR}/start.c "void app_main(void); int main(void) { app_main(); }")
  add_executable(app ${CMAKE_BINARY_DIR}/start.c)
  add_subdirectory(${EXTRA_COMPONENT_DIRS} component)
  add_subdirectory(main)
endmacro()
function(idf_component_register)
  cmake_parse_arguments(PARSE_ARGV 0 given "" "" "SRCS;INCLUDE_DIRS")
  target_sources(app PRIVATE ${given_SRCS})
  target_include_directories(app PRIVATE ${given_INCLUDE_DIRS})
endfunction()
"""
STAND_INS = {
    "zephyr": ("ZephyrConfig.cmake", ZEPHYR, "samples/predict", "src"),
    "esp-idf": ("tools/cmake/project.cmake", ESP_IDF, "examples/predict", "main"),
}


@pytest.mark.parametrize(
    ("kind", "precision", "head"),
    [
        ("zephyr", "float32", "regression"),
        ("zephyr", "q15", "vote"),
        ("esp-idf", "q31", "regression"),
        ("esp-idf", "float32", "binary"),
    ],
)
def test_the_example_builds_on_stand_ins(tmp_path, monkeypatch, kind, precision, head):
    network = renamed(
        random_network(3, 8, 3, head=head)[0], ODD_NAMES[::-1], (*ODD_NAMES[1:], "%n")
    )
    result = rbfgen.export(
        network, tmp_path / "pump", target="generic", precision=precision, package=kind
    )
    file, commands, example, main = STAND_INS[kind]
    (tmp_path / "sdk" / file).parent.mkdir(parents=True)
    (tmp_path / "sdk" / file).write_text(commands)
    monkeypatch.setenv("ZEPHYR_BASE", str(tmp_path / "sdk"))
    monkeypatch.setenv("IDF_PATH", str(tmp_path / "sdk"))
    monkeypatch.setenv("CFLAGS", "-Wall -Wextra -Wdouble-promotion -Wformat=2 -Werror")
    project = tmp_path / "pump" / example
    run("cmake", "-S", project, "-B", tmp_path / "build")
    run("cmake", "--build", tmp_path / "build")
    printed = run(tmp_path / "build/app").splitlines()
    check_example(project / main / "main.c", printed, result.generated.program)


def test_zephyr_finds_what_module_yml_names(model):
    exported(model, "--package", "zephyr", "--exp", "libm")
    named = dict(re.findall(r"^ *(\w+): (.+)$", Path("pump/zephyr/module.yml").read_text(), re.M))
    kconfig = Path("pump", named["kconfig"]).read_text()
    symbol = re.search(r"^config (\w+)$", kconfig, re.M)[1]
    assert f"if(CONFIG_{symbol})" in Path("pump", named["cmake"], "CMakeLists.txt").read_text()
    assert "select REQUIRES_FULL_LIBC" in kconfig


@pytest.mark.parametrize("kind", KINDS)
def test_a_package_holds_the_same_c_and_verifies(model, kind):
    exported(model, "-o", "plain")
    listed = json.loads(exported(model, "--package", kind, "--json").stdout)["files"]
    files = snapshot(Path("pump"))
    assert sorted(listed) == sorted(f"pump/{name}" for name in files)
    assert set(snapshot(Path("plain")).values()) < set(files.values())
    result = rbfgen_cli("verify", model, "--target", "host", "--source", "pump")
    assert result.exit_code == 0, result.stderr


def test_an_unknown_package(network, tmp_path):
    with pytest.raises(rbfgen.InputError, match="Choose from: cmake, arduino"):
        rbfgen.export(network, tmp_path, target="host", package="mbed")
