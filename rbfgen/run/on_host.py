"""This computer. The C runs in a child process, so that a crash or a hang is only a failure."""

import signal
import subprocess
import sysconfig
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rbfgen.run.job import Answer, Job
from rbfgen.run.toolchain import Toolchain
from rbfgen.run.tools import HARNESS, RunFailed, first_lines

_STALL_SECONDS = 10.0  # seconds in which no row finishes


def run(toolchain: Toolchain, objects: Sequence[Path], job: Job, folder: Path) -> Answer:
    program = folder / f"program{sysconfig.get_config_var('EXE')}"  # ".exe" on Windows
    toolchain.link(["-w", *job.macros, HARNESS / "host.c", *objects], program)
    job.rows.tofile(folder / "rows")
    results, log = folder / "records", folder / "log"
    results.touch()
    status = _wait_while_it_advances(program, folder, results, log)
    width = 2 + job.n_slots
    words = np.fromfile(results, np.uint32)
    done = len(words) // width
    said = first_lines(log.read_text(encoding="utf-8", errors="replace"))
    if status is None:
        raise job.failure(done, f"did not return within {_STALL_SECONDS:g} s")
    if status or done < len(job.rows):
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        failure = job.failure(min(done, len(job.rows) - 1), f"crashed ({cause})")
        raise RunFailed(f"{failure}\n{said}".strip())
    if "runtime error:" in said:  # UBSan carries on by default
        raise RunFailed(f"{job.function} reached undefined behaviour:\n{said}")
    return Answer(words.reshape(done, width))


def _wait_while_it_advances(program: Path, folder: Path, results: Path, log: Path) -> int | None:
    """The exit status, or None if the child had to be stopped."""
    with (
        log.open("wb") as stream,
        subprocess.Popen(
            [program], cwd=folder, stdin=subprocess.DEVNULL, stdout=stream, stderr=stream
        ) as child,
    ):
        try:
            written = None
            while written != (written := results.stat().st_size):
                try:
                    return child.wait(_STALL_SECONDS)
                except subprocess.TimeoutExpired:
                    continue
            return None
        finally:
            child.kill()
