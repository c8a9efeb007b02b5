"""Finding and starting outside programs."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from rbfgen.errors import CheckFailed, MissingTool

HARNESS = Path(str(files("rbfgen") / "templates" / "harness"))


class _Install(NamedTuple):
    """The command that installs a program on each system, or where to get it."""

    linux: str
    darwin: str
    win32: str


_INSTALLS = {
    "arm-none-eabi-": _Install(
        "apt install gcc-arm-none-eabi libnewlib-arm-none-eabi",
        "brew install --cask gcc-arm-embedded",
        "winget install Arm.GnuArmEmbeddedToolchain",
    ),
    "riscv64-unknown-elf-": _Install(
        "apt install gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf",
        "it needs picolibc, so Debian in a container is simplest",
        "it needs picolibc, so Debian under WSL is simplest",
    ),
    "avr-": _Install(
        "apt install gcc-avr avr-libc",
        "brew install osx-cross/avr/avr-gcc",
        "in MSYS2: pacman -S mingw-w64-ucrt-x86_64-avr-toolchain",
    ),
    "qemu-system-arm": _Install(
        "apt install qemu-system-arm",
        "brew install qemu",
        "winget install SoftwareFreedomConservancy.QEMU",
    ),
    "simavr": _Install(
        "apt install simavr", "brew install osx-cross/avr/simavr", "Debian under WSL has it"
    ),
    "clang": _Install("apt install clang", "xcode-select --install", "winget install LLVM.LLVM"),
    "gcc": _Install(
        "apt install gcc",
        "xcode-select --install",
        "in MSYS2: pacman -S mingw-w64-ucrt-x86_64-gcc",
    ),
}
_LINES_SHOWN = 20


class BuildFailed(CheckFailed):
    """The compiler or the linker refused the C."""


class RunFailed(CheckFailed):
    """The C crashed, hung or wrote outside its outputs."""


def missing(program: str, what: str | None = None) -> MissingTool:
    known = [install for start, install in _INSTALLS.items() if program.startswith(start)]
    hint = f" ({getattr(known[0], sys.platform, known[0].linux)})" if known else ""
    return MissingTool(f"{what or program} was not found. Install it{hint}, or add it to PATH.")


def find_program(program: str) -> str:
    path = shutil.which(program)
    if path is None:
        raise missing(program)
    return str(Path(path).absolute())


def need_package(module: str) -> None:
    if find_spec(module) is None:
        raise MissingTool(
            f"running C for a chip needs the Python package {module}. "
            "Install it with: pip install '.[emulate]'"
        )


def run_program(
    command: Sequence[str | Path], folder: Path | None = None, timeout: float | None = None
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [find_program(str(command[0])), *command[1:]],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=timeout,
        check=False,
    )


def run_build_step(command: Sequence[str | Path], folder: Path | None = None) -> str:
    """What the program prints on stdout. If it fails, its diagnostics become the error."""
    done = run_program(command, folder)
    if done.returncode:
        raise BuildFailed(f"{Path(command[0]).name} failed:\n{first_lines(done.stderr)}")
    return done.stdout


def first_lines(text: str) -> str:
    return "\n".join(text.strip().splitlines()[:_LINES_SHOWN])
