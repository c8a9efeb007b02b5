"""The chips that rbfgen knows, as one table."""

from dataclasses import dataclass
from typing import Literal

from rbfgen.errors import InputError

# Instruction sets with kernels of their own. The portable kernel is always emitted beside them.
InstructionSet = Literal["helium", "vfp", "dsp", "thumb1", "scalar32"]
# How the preprocessor tells two of them.
HAS_DSP = "defined(__ARM_FEATURE_DSP) && defined(__thumb2__)"
# Without optimisation, the compiler keeps too many of the eight low registers for itself.
HAS_THUMB1 = "(defined(__ARM_ARCH_6M__) || defined(__ARM_ARCH_8M_BASE__)) && defined(__OPTIMIZE__)"


@dataclass(frozen=True)
class Target:
    name: str
    description: str
    instruction_sets: tuple[InstructionSet, ...]
    has_fpu: bool
    compiler: str
    flags: tuple[str, ...]
    emulator: Literal["native", "unicorn", "qemu", "simavr"]
    timing: Literal["m0", "m0plus", "m3", "m4", "avr"] | None = None
    architecture: Literal["arm", "riscv", "avr", "host"] = "host"
    core: str = ""  # which Cortex: "m0plus", say
    word_bits: int = 32
    vector_floats: int = 1  # that one instruction takes
    has_program_memory: bool = False  # its flash may need special instructions to be read
    ram_bytes: int | None = None  # where the target names one chip
    max_object_bytes: int | None = None  # where the compiler limits an array or a struct

    @property
    def unit(self) -> str | None:
        """What a call's cost counts: "cycles", "instructions", or nothing on the host."""
        if self.emulator == "native":
            return None
        return "cycles" if self.timing else "instructions"


def _cortex(
    name: str,
    description: str,
    instruction_sets: tuple[InstructionSet, ...],
    cpu: str,
    fpu: str | None = None,
    timing: Literal["m0", "m0plus", "m3", "m4"] | None = None,
) -> Target:
    floats = ("-mfloat-abi=hard", f"-mfpu={fpu}") if fpu else ("-mfloat-abi=soft",)
    return Target(
        name,
        description,
        instruction_sets,
        has_fpu=fpu is not None,
        compiler="arm-none-eabi-gcc",
        flags=("-mthumb", f"-mcpu=cortex-{cpu}", *floats),
        emulator="qemu" if cpu == "m55" else "unicorn",
        timing=timing,
        architecture="arm",
        core=cpu,
        vector_floats=4 if fpu == "auto" else 1,
    )


_ANY_CORTEX: tuple[InstructionSet, ...] = ("helium", "vfp", "dsp", "thumb1", "scalar32")
_RV32 = ("-march=rv32imc", "-mabi=ilp32")

TARGETS = {
    target.name: target
    for target in (
        _cortex(
            "cortex-m", "any Cortex-M; measured as an M4F", _ANY_CORTEX, "m4", "fpv4-sp-d16", "m4"
        ),
        _cortex("cortex-m0", "Cortex-M0", ("thumb1", "scalar32"), "m0", timing="m0"),
        _cortex("cortex-m0plus", "Cortex-M0+", ("thumb1", "scalar32"), "m0plus", timing="m0plus"),
        _cortex("cortex-m3", "Cortex-M3", ("scalar32",), "m3", timing="m3"),
        _cortex("cortex-m4", "Cortex-M4 without an FPU", ("dsp",), "m4", timing="m4"),
        _cortex("cortex-m4f", "Cortex-M4 with an FPU", ("vfp", "dsp"), "m4", "fpv4-sp-d16", "m4"),
        _cortex("cortex-m7", "Cortex-M7", ("dsp",), "m7", "fpv5-sp-d16"),
        _cortex("cortex-m33", "Cortex-M33", ("vfp", "dsp"), "m33", "fpv5-sp-d16"),
        _cortex(
            "cortex-m55", "Cortex-M55 with Helium", ("helium", "dsp", "scalar32"), "m55", "auto"
        ),
        Target(
            "riscv32",
            "RV32IMC",
            ("scalar32",),
            False,
            "riscv64-unknown-elf-gcc",
            _RV32,
            "unicorn",
            architecture="riscv",
        ),
        Target(
            "avr",
            "8-bit AVR (ATmega328P)",
            (),
            False,
            "avr-gcc",
            ("-mmcu=atmega328p",),
            "simavr",
            timing="avr",
            architecture="avr",
            word_bits=8,
            has_program_memory=True,
            ram_bytes=2048,
            max_object_bytes=32_767,
        ),
        Target(
            "generic",
            "plain C99: DSPs, ESP32, anything else",
            (),
            True,
            "gcc",
            (),
            "native",
            has_program_memory=True,
        ),
        Target("host", "this computer", (), True, "gcc", (), "native", vector_floats=8),
    )
}


def find_target(name: str) -> Target:
    try:
        return TARGETS[name.lower()]
    except KeyError:
        raise InputError(f"unknown target {name!r}. Choose from: {', '.join(TARGETS)}.") from None
