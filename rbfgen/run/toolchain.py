"""The commands that compile and link for one target."""

import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from rbfgen.errors import InputError
from rbfgen.run.tools import (
    HARNESS,
    find_program,
    first_lines,
    missing,
    run_build_step,
    run_program,
)
from rbfgen.targets import TARGETS, Target

# Flags come as a list, or as one string that is split as a shell would split it.
Flags = str | Sequence[str]

_DEFAULT_FLAGS = ("-O2", "-ffunction-sections", "-fdata-sections")
_ON_WINDOWS = sys.platform == "win32"
_FOR_A_LIBRARY = [] if _ON_WINDOWS else ["-fPIC"]  # clang for Windows refuses this flag


@dataclass(frozen=True)
class _Family:
    markers: tuple[str, ...]  # a compiler for it predefines one of these
    clang_triple: str
    library_flags: tuple[str, ...]
    image_flags: tuple[str, ...]


_SCRIPT = ("-T", str(HARNESS / "image.ld"))
_FAMILIES = {
    "arm": _Family(
        ("__arm__",), "arm-none-eabi", ("--specs=nano.specs", "--specs=nosys.specs"), _SCRIPT
    ),
    "riscv": _Family(("__riscv",), "riscv32-unknown-elf", ("--specs=picolibc.specs",), _SCRIPT),
    "avr": _Family(("__AVR__",), "avr", (), ()),
    "host": _Family(("__unix__", "__APPLE__", "_WIN32"), "", (), ()),
}


@dataclass(frozen=True)
class Toolchain:
    target: Target
    compiler: str
    user_flags: tuple[str, ...]

    @property
    def is_cross_clang(self) -> bool:
        """clang compiles for a chip, but borrows gcc's headers, libraries and linker."""
        return self.target.architecture != "host" and "__clang__" in _predefined(self.compiler)

    @property
    def gcc(self) -> str:
        return self.target.compiler if self.is_cross_clang else self.compiler

    def binutil(self, name: str) -> str:
        """objdump, say, from the same installation as the compiler."""
        program = self.target.compiler.removesuffix("gcc") + name
        return shutil.which(program, path=Path(find_program(self.gcc)).parent) or program

    @property
    def compile_command(self) -> list[str]:
        family = _FAMILIES[self.target.architecture]
        flags = [*self.target.flags, *family.library_flags]
        if self.target.architecture == "host":
            flags += _FOR_A_LIBRARY
        else:
            headers = _library_headers(self.gcc, tuple(flags))
            if self.is_cross_clang:
                flags = [flag for flag in self.target.flags if flag != "-mfpu=auto"]
                flags += [f"--target={family.clang_triple}", "-nostdlibinc", "-isystem", headers]
        return [self.compiler, *flags, *_DEFAULT_FLAGS, *self.user_flags]

    @property
    def link_command(self) -> list[str]:
        """The user's flags count here too, since they choose among the libraries."""
        flags = self.user_flags
        if self.is_cross_clang:
            flags = tuple(flag for flag in flags if flag.startswith(("-m", "-Wl,")))
        library = _FAMILIES[self.target.architecture].library_flags
        return [self.gcc, *self.target.flags, *library, "-O2", *flags]

    def link_alone(self, objects: Sequence[Path], functions: Sequence[str], output: Path) -> None:
        """An image of these functions and all that they pull in, with no start-up code."""
        roots = f"-Wl,--gc-sections,--entry={functions[0]}"
        roots += "".join(f",--require-defined={function}" for function in functions)
        layout = _FAMILIES[self.target.architecture].image_flags
        self.link(["-nostartfiles", roots, *layout, *objects], output)

    def link(self, arguments: Sequence[str | Path], output: Path) -> None:
        if self.target.architecture != "host":
            arguments = [*arguments, "-Xlinker", f"-Map={output.with_suffix('.map')}"]
        run_build_step([*self.link_command, *arguments, "-lm", "-o", output])


def split_flags(cflags: Flags) -> tuple[str, ...]:
    if not isinstance(cflags, str):
        return tuple(cflags)
    words = shlex.shlex(cflags, posix=True)
    words.whitespace_split, words.commenters = True, ""
    if _ON_WINDOWS:
        words.escape = ""  # a backslash parts the folders of a path
    try:
        return tuple(words)
    except ValueError as error:
        raise InputError(f"cannot split the compiler flags {cflags!r}: {error}.") from None


def find_toolchain(target: Target, cc: str | None = None, cflags: Flags = ()) -> Toolchain:
    flags = split_flags(cflags)
    toolchain = Toolchain(_core_named_by(flags, target), find_program(cc or target.compiler), flags)
    if cc and not _builds_for(find_program(toolchain.gcc), target):
        raise InputError(
            f"{cc} does not compile for {target.name}. Use {target.compiler} or clang."
        )
    if flags:
        probe = run_program([*toolchain.compile_command, "-w", "-xc", "-E", "-"])
        if probe.returncode:
            raise InputError(f"the compiler refuses these flags:\n{first_lines(probe.stderr)}")
    return toolchain


def _builds_for(compiler: str, target: Target) -> bool:
    return not _predefined(compiler).isdisjoint(_FAMILIES[target.architecture].markers)


def _core_named_by(flags: Sequence[str], target: Target) -> Target:
    """`cortex-m` stands for any core, so a user's -mcpu picks the emulator and the timings."""
    cores = [flag.partition("+")[0] for flag in flags if flag.startswith("-mcpu=")]
    if target.name != "cortex-m" or not cores or cores[-1] in target.flags:
        return target
    return next((other for other in TARGETS.values() if cores[-1] in other.flags), target)


@cache
def _predefined(compiler: str) -> frozenset[str]:
    return frozenset(run_program([compiler, "-xc", "-E", "-dM", "-"]).stdout.split())


@cache
def _library_headers(gcc: str, flags: tuple[str, ...]) -> str:
    """The folder of the C library's headers, which distributions package apart from gcc."""
    probe = run_program([gcc, *flags, "-xc", "-M", "-include", "math.h", "-"])
    # This is a rule for make, in which a backslash marks the spaces that are part of a path.
    paths = [path.replace("\\ ", " ") for path in re.split(r"(?<!\\)\s+", probe.stdout)]
    headers = [path for path in paths if path.endswith("math.h")]
    if not headers:
        raise missing(Path(gcc).name, f"the C library for {Path(gcc).name}")
    return str(Path(headers[0]).parent)
