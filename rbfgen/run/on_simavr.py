"""The ATmega328P, in simavr. Rows share the flash with the code, so they go in batches."""

import re
import struct
import subprocess
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from rbfgen.arrays import Ints
from rbfgen.run.image import Image, read_image
from rbfgen.run.job import Answer, Job
from rbfgen.run.toolchain import Toolchain
from rbfgen.run.tools import HARNESS, BuildFailed, RunFailed, find_program, run_build_step

FLASH, RAM = 32 * 1024, 2 * 1024

_RAM_END = 0x900
_HARNESS_FLASH, _HARNESS_STACK = 1024, 32
_IDLE_CYCLES = 4  # the idle function is one `ret`
# The prescaler and the period, in cycles, of the harness's three timers, finest first.
_TIMERS = ((1, 1 << 8), (32, 1 << 13), (1024, 1 << 26))
_TIMEOUT = 600  # seconds for a batch; the harness itself catches most endless loops
_LINE = re.compile(r"=([a-z]+) ([0-9a-f]*)")


def run(
    toolchain: Toolchain,
    objects: Sequence[Path],
    image: Image,
    job: Job,
    folder: Path,
    deepest_stack: Callable[[], int],
) -> Answer:
    """The deepest stack is slow to find, so it is asked for only if the run may have lacked RAM."""
    row_size = 4 * job.rows.shape[1]
    for_harness = row_size + 4 * job.n_slots + _HARNESS_STACK
    _check_fit("RAM", image.ram, for_harness, RAM)
    _check_fit("flash", image.flash, _HARNESS_FLASH + image.ram + row_size, FLASH)
    try:
        answer = _run_batches(toolchain, objects, job, folder)
    except RunFailed:
        _check_fit("RAM", image.ram + deepest_stack(), for_harness, RAM)
        raise
    if 2 * (answer.stack or 0) > RAM - image.ram - for_harness:
        _check_fit("RAM", image.ram + deepest_stack(), for_harness, RAM)
    return answer


def _run_batches(toolchain: Toolchain, objects: Sequence[Path], job: Job, folder: Path) -> Answer:
    row_size = 4 * job.rows.shape[1]
    harness = [toolchain.gcc, *toolchain.target.flags, "-Os", "-std=gnu99", *job.macros]
    run_build_step([*harness, "-c", HARNESS / "avr.c", "-o", folder / "harness.o"])
    toolchain.link(["-Wl,--gc-sections", folder / "harness.o", *objects], folder / "program")
    objcopy = toolchain.binutil("objcopy")
    run_build_step([objcopy, "-Obinary", "-j.text", "-j.data", "program", "code"], folder)
    code = (folder / "code").read_bytes()
    statics = read_image(folder / "program").ram

    records: list[list[int]] = []
    state, lowest = b"", _RAM_END
    batch = max(1, (FLASH - len(code) - statics - 8) // max(1, row_size))
    for start in range(0, len(job.rows), batch):
        rows = job.rows[start : start + batch]
        header = struct.pack("<HH", len(rows), len(state))
        (folder / "flash").write_bytes(code + header + state + rows.tobytes())
        run_build_step([objcopy, "-Ibinary", "-Oihex", "flash", "flash.hex"], folder)
        said = _simulate(folder)
        if "end" not in said:
            row = start + len(said.get("row", b"")) // (4 * (2 + job.n_slots))
            stuck = "did not return within 67 million cycles"
            raise job.failure(row, stuck if "stuck" in said else "crashed")
        records += np.frombuffer(said["row"], "<u4").reshape(len(rows), -1).tolist()
        state = said.get("state", b"")
        idle, top, bottom = struct.unpack("<IHH", said["end"])
        lowest = min(lowest, bottom)

    table = np.array(records, np.uint32)
    table[:, 1] = _cycles(table[:, 1].astype(np.int64)) - _cycles(np.array([idle])) + _IDLE_CYCLES
    return Answer(table, top + 1 - lowest)


def _check_fit(memory: str, needed: int, harness: int, size: int) -> None:
    if needed + harness > size:
        raise BuildFailed(
            f"the code needs {needed:,} bytes of {memory} and its test {harness:,} more, but an "
            f"ATmega328P has {size:,}. Use fewer centres or inputs, or --precision q15."
        )


def _cycles(readings: Ints) -> Ints:
    """Each coarse timer tells how many times the next finer one has wrapped."""
    counts = (readings & 0xFF, readings >> 8 & 0xFF, readings >> 16)
    cycles = counts[-1] * _TIMERS[-1][0]
    for count, (step, period) in zip(counts[1::-1], _TIMERS[1::-1], strict=True):
        cycles = count * step + (cycles - count * step + period // 2) // period * period
    return cycles


def _simulate(folder: Path) -> dict[str, bytes]:
    """The bytes that the harness printed, by tag."""
    command = [find_program("simavr"), "-v", "-m", "atmega328p", "-f", "16000000", "flash.hex"]
    said: dict[str, bytearray] = {}
    with subprocess.Popen(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="latin-1",
    ) as child:
        watchdog = threading.Timer(_TIMEOUT, child.kill)
        watchdog.start()
        try:
            for line in child.stdout or ():
                # After a crash simavr waits for a debugger, and a wild jump restarts the harness.
                if "crashed" in line or ("=start" in line and "start" in said):
                    break
                if match := _LINE.search(line):
                    said.setdefault(match[1], bytearray()).extend(bytes.fromhex(match[2]))
        finally:
            watchdog.cancel()
            child.kill()
    return {tag: bytes(content) for tag, content in said.items()}
