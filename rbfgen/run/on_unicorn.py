"""Cortex-M0 to M33 and RV32, emulated in this process."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from rbfgen.run.image import Image
from rbfgen.run.job import INPUT, OUTPUT, RETURN, STACK, STACK_PAINT, UNWRITTEN, Answer, Job
from rbfgen.run.listing import Instruction
from rbfgen.run.timing import Timing
from rbfgen.run.tools import need_package
from rbfgen.targets import Target

_PAGE = 0x1000

Block = tuple[int, int]  # address and size


class _Fault(Exception):
    pass


class _Core:
    def __init__(self, target: Target, image: Image, job: Job) -> None:
        need_package("unicorn")
        import unicorn
        from unicorn import arm_const, riscv_const

        self.unicorn: Any = unicorn
        self.thumb = target.architecture == "arm"
        if self.thumb:
            self.machine = self.unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
            model = target.core.upper().removesuffix("PLUS")
            self.machine.ctl_set_cpu_model(getattr(arm_const, f"UC_CPU_ARM_CORTEX_{model}"))
            names = ("R0", "R1", "SP", "LR", "PC")
            registers = [getattr(arm_const, f"UC_ARM_REG_{name}") for name in names]
        else:
            self.machine = self.unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
            names = ("A0", "A1", "SP", "RA", "PC")
            registers = [getattr(riscv_const, f"UC_RISCV_REG_{name}") for name in names]
        *self.arguments, self.counter = registers
        self.entry, self.limit = image.entry | self.thumb, job.limit

        read, write = unicorn.UC_PROT_READ, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE
        for writable, access in ((False, read | unicorn.UC_PROT_EXEC), (True, write)):
            if sections := [part for part in image.sections if part.writable == writable]:
                start = min(part.address for part in sections) // _PAGE * _PAGE
                end = max(part.address + len(part.content) for part in sections)
                self._map(start, end - start, access)
        for section in image.sections:
            self.machine.mem_write(section.address, section.content)
        self._map(RETURN, 1, unicorn.UC_PROT_ALL)
        self._map(INPUT, 4 * job.rows.shape[1], read)
        self._map(OUTPUT, 4 * job.n_slots, write)
        self._map(STACK.start, len(STACK) - 1, write)
        self.machine.mem_write(STACK.start, bytes([STACK_PAINT]) * len(STACK))
        self.blank = np.full(job.n_slots, UNWRITTEN, "<u4").tobytes()

    def _map(self, address: int, size: int, access: int) -> None:
        self.machine.mem_map(address, (size // _PAGE + 1) * _PAGE, access)

    def call(self, row: bytes) -> tuple[int, bytes]:
        machine = self.machine
        machine.mem_write(INPUT, row)
        machine.mem_write(OUTPUT, self.blank)
        values = (INPUT, OUTPUT, STACK.stop, RETURN | self.thumb)
        for register, value in zip(self.arguments, values, strict=True):
            machine.reg_write(register, value)
        try:
            machine.emu_start(self.entry, RETURN, count=self.limit)
        except self.unicorn.UcError as error:
            faulted = error.errno == self.unicorn.UC_ERR_EXCEPTION
            cause = "a core fault, such as an unaligned access" if faulted else error
            raise _Fault(f"crashed ({cause})") from None
        if machine.reg_read(self.counter) != RETURN:
            raise _Fault(f"did not return within {self.limit:,} instructions")
        return machine.reg_read(self.arguments[0]), machine.mem_read(OUTPUT, len(self.blank))

    def stack_used(self) -> int:
        stack = self.machine.mem_read(STACK.start, len(STACK))
        return -(-len(stack.lstrip(bytes([STACK_PAINT]))) // 4) * 4


def run(
    target: Target,
    image: Image,
    job: Job,
    listing: dict[int, Instruction],
    timings: dict[int, Timing],
) -> Answer:
    answer = Answer(np.zeros((len(job.rows), 2 + job.n_slots), np.uint32))
    row = 0
    try:
        # Untimed first: it is far quicker, so an endless loop is found soon.
        core = _Core(target, image, job)
        for row, words in enumerate(job.rows):
            returned, outputs = core.call(words.tobytes())
            answer.records[row, 0] = returned
            answer.records[row, 2:] = np.frombuffer(outputs, "<u4")
        answer.stack = core.stack_used()
    except _Fault as fault:
        raise job.failure(row, str(fault)) from None
    if job.n_timed:
        _time(_Core(target, image, job), job, answer, listing, timings)
    return answer


def _time(
    core: _Core,
    job: Job,
    answer: Answer,
    listing: dict[int, Instruction],
    timings: dict[int, Timing],
) -> None:
    def walk(block: Block, successor: int) -> Iterator[tuple[int, int]]:
        """Each instruction of a block with its cost, given where the block went next."""
        address, end = block[0], sum(block)
        while address < end:
            instruction, timing = listing[address], timings[address]
            jumps = instruction.name in ("b", "bl", "bx") and not instruction.condition
            taken = instruction.end >= end and (successor != end or jumps)
            yield address, timing.taken if taken else timing.onward
            address = instruction.end

    trace: list[Block] = []
    core.machine.hook_add(
        core.unicorn.UC_HOOK_BLOCK, lambda _, start, size, __: trace.append((start, size))
    )
    prices: dict[tuple[Block, Block], int] = {}
    totals: Counter[tuple[Block, Block]] = Counter()
    for row, words in enumerate(job.rows[: job.n_timed]):
        trace.clear()
        core.call(words.tobytes())
        edges = Counter(pairwise([*trace, (RETURN, 0)]))
        for block, successor in edges.keys() - prices.keys():
            prices[block, successor] = sum(cost for _, cost in walk(block, successor[0]))
        answer.records[row, 1] = sum(prices[edge] * count for edge, count in edges.items())
        totals.update(edges)
    for (block, successor), count in totals.items() if job.traced else ():
        for address, cost in walk(block, successor[0]):
            answer.counts[address] += count
            answer.costs[address] += count * cost
