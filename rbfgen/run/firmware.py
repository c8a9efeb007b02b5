"""Build any C for a target, and call its functions on rows of 32-bit words."""

import re
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from rbfgen.arrays import Array
from rbfgen.errors import InputError
from rbfgen.run import on_host, on_qemu, on_simavr, on_unicorn
from rbfgen.run.image import Image, read_image
from rbfgen.run.job import UNWRITTEN, Answer, Calls, Job
from rbfgen.run.listing import Instruction, disassemble
from rbfgen.run.profile import Profile, ProfileLine
from rbfgen.run.timing import timings
from rbfgen.run.toolchain import Flags, find_toolchain
from rbfgen.run.tools import run_build_step
from rbfgen.run.worst import Unbounded, WorstCase, find_worst_case
from rbfgen.targets import find_target


class Firmware:
    """C files, compiled for one target.

    `sources` maps file names to text. The flags are the target's, then -O2, then `cflags`.
    A function to call has the form `int f(const word *input, word *output)`, where a word is
    `float` or `int32_t`; it may leave out `output`.
    """

    def __init__(
        self,
        sources: Mapping[str, str],
        target: str = "host",
        *,
        cc: str | None = None,
        cflags: Flags = (),
    ) -> None:
        self.toolchain = find_toolchain(find_target(target), cc, cflags)
        self.target = self.toolchain.target
        self.folder = Path(tempfile.mkdtemp(prefix="rbfgen-"))
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        self._images: dict[tuple[str, ...], Image] = {}
        self._worst_cases: dict[tuple[str, bool], WorstCase] = {}
        self._listings: dict[str, dict[int, Instruction]] = {}

        for name, text in sources.items():
            if Path(name).name != name:
                raise InputError(f"the source {name!r} must be a file name with no folder.")
            (self.folder / name).write_text(text, encoding="utf-8")
        self._units = [self.folder / name for name in sources if name.endswith((".c", ".cpp"))]
        self.objects = [unit.with_name(f"{unit.name}.o") for unit in self._units]
        for unit, output in zip(self._units, self.objects, strict=True):
            run_build_step([*self.toolchain.compile_command, "-c", unit, "-o", output])

    @property
    def unit(self) -> str | None:
        return self.target.unit

    def macro(self, name: str) -> str | None:
        """A macro's value at the end of the first file that defines it, less any quotes."""
        for unit in self._units:
            text = run_build_step([*self.toolchain.compile_command, "-w", "-E", "-dM", unit])
            if match := re.search(rf"^#define {re.escape(name)} (.*)$", text, re.MULTILINE):
                return match[1].strip('"')
        return None

    def image(self, *functions: str) -> Image:
        """All that calls of these add to a linked image: `flash`, static `ram` and `symbols`."""
        if self.unit is None:
            raise InputError(f"{self.target.name} has no image to measure. Name a chip.")
        if functions not in self._images:
            path = self.folder / f"{functions[0]}-{len(self._images)}.elf"
            self.toolchain.link_alone(self.objects, functions, path)
            self._images[functions] = read_image(path)
        return self._images[functions]

    def shared_library(self) -> Path:
        """For the host. No -Ofast reaches the link, where it would set the process's FPU mode."""
        path = self.folder / "library.so"
        run_build_step([self.toolchain.compiler, "-shared", *self.objects, "-lm", "-o", path])
        return path

    def listing(self, function: str) -> dict[int, Instruction]:
        if function not in self._listings:
            self._listings[function] = disassemble(self.toolchain, self.image(function).path)
        return self._listings[function]

    def worst_case(self, function: str, *, one_row: bool = False) -> WorstCase:
        """The cost of the longest path through the machine code, and the deepest stack.

        The function takes up to four pointers. With `one_row`, the fourth is a count of 1.
        """
        key = function, one_row
        if key not in self._worst_cases:
            listing = self.listing(function)
            self._worst_cases[key] = find_worst_case(
                self.target.architecture,
                self.image(function),
                listing,
                timings(self.target, listing),
                one_row,
            )
        return self._worst_cases[key]

    def call(
        self,
        function: str,
        rows: Array,
        n_outputs: int = 0,
        *,
        output_type: DTypeLike | None = None,
        timed: bool | int = False,
    ) -> Calls:
        """Call a function on each row, from reset; static state lasts from row to row.

        Integer rows go in as int32 and all others as float32. Outputs have the same type, or
        `output_type`. `timed` asks for the cost of every row, or of that many first rows.
        """
        words = as_words(rows)
        n_timed = 0 if self.unit is None else len(words) if timed is True else int(timed)
        answer = self._run(Job(function, words.view(np.uint32), n_outputs, n_timed))
        records = answer.records
        return Calls(
            outputs=records[:, 2 : 2 + n_outputs].copy().view(output_type or words.dtype),
            returns=records[:, 0].astype(np.int32).astype(np.int64),
            costs=records[:n_timed, 1].astype(np.int64),
            stack=answer.stack,
        )

    def profile(self, function: str, rows: Array, n_outputs: int = 0) -> Profile:
        if self.unit is None or self.target.emulator == "simavr":
            raise InputError(f"{self.target.name} has no profile. Name a Cortex-M or riscv32.")
        words = as_words(rows).view(np.uint32)
        answer = self._run(Job(function, words, n_outputs, len(words), traced=True))
        listing = self.listing(function)
        lines = (
            ProfileLine(listing[address], count / len(words), answer.costs[address] / len(words))
            for address, count in sorted(answer.counts.items())
        )
        return Profile(self.unit, tuple(lines))

    def _run(self, job: Job) -> Answer:
        if not len(job.rows):
            return Answer(np.zeros((0, 2 + job.n_slots), np.uint32))
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            answer = self._dispatch(job, Path(scratch))
        overran = (answer.records[:, 2 + job.n_outputs :] != UNWRITTEN).any(axis=1)
        if overran.any():
            raise job.failure(int(overran.argmax()), f"wrote past its {job.n_outputs} outputs")
        return answer

    def _deepest_stack(self, function: str) -> int:
        try:
            return self.worst_case(function).stack
        except Unbounded:
            return 0

    def _dispatch(self, job: Job, folder: Path) -> Answer:
        if self.target.emulator == "native":
            return on_host.run(self.toolchain, self.objects, job, folder)
        image = self.image(job.function)
        if self.target.emulator == "qemu":
            return on_qemu.run(self.toolchain, image, job, folder)
        if self.target.emulator == "simavr":
            stack = partial(self._deepest_stack, job.function)
            return on_simavr.run(self.toolchain, self.objects, image, job, folder, stack)
        listing = self.listing(job.function) if job.n_timed else {}
        return on_unicorn.run(self.target, image, job, listing, timings(self.target, listing))


def as_words(rows: Array) -> Array:
    rows = np.asarray(rows)
    if rows.ndim != 2 or not rows.shape[1]:
        raise InputError(f"the rows have shape {rows.shape}; it must be (rows, inputs).")
    with np.errstate(over="ignore"):  # too large for a float is infinity, as in C
        words = np.ascontiguousarray(rows, np.int32 if rows.dtype.kind in "iu" else np.float32)
    if words.dtype == np.int32 and rows.dtype != np.uint32 and (words != rows).any():
        raise InputError("integer inputs must fit in 32 bits.")
    return words
