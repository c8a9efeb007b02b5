"""Runs the code with unknown inputs, and follows both sides of each branch that they decide.

Counters and table pointers stay known, so a loop runs exactly as often as it does on the chip.
Paths that meet again share their remainder when they agree on all that steers it, which keeps the
search linear in the work of one call.

It assumes that a store stays inside its own array, and that a library loop which the data end, or
an AVR shift loop, makes at most MAX_BIT_PASSES. Any other loop that depends on the data leaves the
worst case unknown.
"""

import math
import re
from collections.abc import Generator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from rbfgen.errors import CheckFailed
from rbfgen.run.image import Image
from rbfgen.run.listing import Instruction
from rbfgen.run.timing import Timing
from rbfgen.run.worst.avr import AVR
from rbfgen.run.worst.effects import ASSUMED, Forget, Machine, Meaning
from rbfgen.run.worst.riscv import RISCV
from rbfgen.run.worst.state import Location, MachineState, Memory
from rbfgen.run.worst.thumb import THUMB

# A library loop that the data ends, such as normalising a float, moves at least a bit a pass.
MAX_BIT_PASSES = 32

_MACHINES = {"arm": THUMB, "riscv": RISCV, "avr": AVR}
# Library routines whose arguments decide their course, so that each call must be followed.
_FOLLOWED = re.compile(r".*mem(set|cpy|clr|move).*|__gnu_thumb1_case.*")


class Unbounded(CheckFailed):
    """No longest path was found."""


@dataclass(frozen=True)
class WorstCase:
    cost: int
    stack: int


class _Rest(NamedTuple):
    """The longest way from some point to the exit, and the locations that steer it."""

    cost: float
    needed: frozenset[Location]


class _Step(NamedTuple):
    meaning: Meaning
    timing: Timing
    end: int
    written: tuple[str, ...]
    in_library: bool


# A path starts at an address, perhaps with the outcome of the guard there already chosen.
_Start: TypeAlias = tuple[int, MachineState, bool | None]
_Ways: TypeAlias = tuple[tuple[int, bool | None], ...]


class _Code:
    def __init__(
        self,
        machine: Machine,
        image: Image,
        listing: dict[int, Instruction],
        timings: dict[int, Timing],
    ) -> None:
        self.machine, self.image, self.listing, self.timings = machine, image, listing, timings
        self.memory = Memory(machine, image)
        self._steps: dict[int, _Step] = {}
        self._routines: dict[int, tuple[WorstCase, Forget]] = {}

    def step(self, address: int) -> _Step:
        if address not in self._steps:
            if address not in self.listing:
                raise Unbounded(f"a path leaves the code, at {address:#x}.")
            instruction = self.listing[address]
            meaning = self.machine.meaning(instruction, self.listing)
            in_library = any(address in span for span in self.image.library_code)
            self._steps[address] = _Step(
                meaning,
                self.timings[address],
                instruction.end,
                meaning.written,
                in_library and not _FOLLOWED.fullmatch(instruction.function),
            )
        return self._steps[address]

    def is_routine(self, address: int) -> bool:
        return self.step(address).in_library and address in self.image.functions

    def routine(self, address: int) -> tuple[WorstCase, Forget]:
        """A library routine's worst case over all arguments, and what it leaves unknown."""
        if address not in self._routines:
            search = _Search(self)
            worst = search.run(address, {})
            self._routines[address] = worst, Forget(tuple(search.written & self.machine.scratch))
        return self._routines[address]


class _Search:
    def __init__(self, code: _Code) -> None:
        self.code, self.machine = code, code.machine
        self.written: set[str] = set()
        self.lowest = self.machine.stack.stop
        self.steps_left = 200_000 + self.machine.steps_per_byte * code.image.flash
        self.solved: dict[_Ways, dict[frozenset[Location], dict[object, float]]] = {}

    def run(self, entry: int, arguments: dict[Location, int]) -> WorstCase:
        state = MachineState(self.code.memory, arguments)
        state.apply(self.machine.entry)
        self.lowest = state.known[self.machine.stack_pointer]
        # Paths fork more deeply than Python recurses, so each is a generator on this stack.
        paths, rest = [self._follow(entry, state, None)], None
        while paths:
            try:
                start = next(paths[-1]) if rest is None else paths[-1].send(rest)
            except StopIteration as finished:
                paths.pop()
                rest = finished.value
            else:
                paths.append(self._follow(*start))
                rest = None
        if rest is None or rest.cost < 0:
            raise Unbounded(f"no path through {self.code.listing[entry].function} returns.")
        return WorstCase(int(rest.cost), self.machine.stack.stop - self.lowest)

    def _follow(
        self, address: int, state: MachineState, choice: bool | None
    ) -> Generator[_Start, _Rest, _Rest]:
        cost, rest = 0.0, _Rest(0, frozenset())
        stack_pointer = self.machine.stack_pointer
        while address != self.machine.exit:
            self.steps_left -= 1
            if self.steps_left < 0:
                reason = "has a loop that its data must end, or too many paths to follow"
                raise self._unbounded(address, reason)
            step = self.code.step(address)
            meaning, guard = step.meaning, step.meaning.guard
            runs: bool | None = True
            counted = False
            if guard and choice is not None:
                runs, choice = choice, None
                if guard.code is not None:
                    state.set(ASSUMED, guard.code ^ (not runs), ())
            elif guard:
                runs, read = state.decide(guard)
                counted = read is guard.operands
                if meaning.jump is not None or stack_pointer in step.written:
                    if runs is None:
                        rest = yield from self._fork(state, ((address, False), (address, True)))
                        break
                    state.depend_on(*read)
                elif runs is not None:
                    state.apply_if(runs, read, meaning.effects, step.written)
                    runs = False

            if runs is not False:
                state.apply(meaning.effects, certain=bool(runs))
            self.written.update(step.written)
            if stack_pointer in step.written:
                self._note_stack(address, state, 0)
            if runs and meaning.jump is not None:
                cost += step.timing.taken
                if (target := state.values((meaning.jump,))) is None:
                    rest = yield from self._fork(state, self._cases(address))
                    break
                state.depend_on(meaning.jump)
                address, more = self._jump(address, target[0] & ~1, state, counted)
                cost += more
            else:
                cost += step.timing.onward
                if meaning.shift_loop:  # every pass may end here, so share what follows
                    # Not 0, which would tell this path from one that never met the loop.
                    state.set(f"passes {address}", None, ())
                    rest = yield from self._fork(state, ((step.end, None),))
                    break
                address = step.end
        return _Rest(cost + rest.cost, state.needed_before(rest.needed | {stack_pointer}))

    def _fork(self, state: MachineState, ways: _Ways) -> Generator[_Start, _Rest, _Rest]:
        solved = self.solved.setdefault(ways, {})
        for needed, costs in solved.items():
            if (cost := costs.get(_picture(state, needed))) is not None:
                return _Rest(cost, needed)
        rest = _Rest(-math.inf, frozenset())
        for address, choice in ways:
            way = yield address, state.fork(), choice
            rest = _Rest(max(rest.cost, way.cost), rest.needed | way.needed)
        solved.setdefault(rest.needed, {})[_picture(state, rest.needed)] = rest.cost
        return rest

    def _cases(self, address: int) -> _Ways:
        """A library routine's switch may go to any place in it that a table names."""
        listing, words = self.code.listing, self.code.image.constant_words()
        function = listing[address].function
        cases = sorted(a for a in words & listing.keys() if listing[a].function == function)
        if not (cases and self.code.step(address).in_library):
            raise self._unbounded(address, "jumps to an address that its data decides")
        return tuple((case, None) for case in cases)

    def _jump(
        self, address: int, target: int, state: MachineState, counted: bool
    ) -> tuple[int, float]:
        """Where the path goes on, and the cost of any library routine on the way."""
        step = self.code.step(address)
        meaning = step.meaning
        if meaning.calls and self.code.is_routine(target):
            worst, forgotten = self.code.routine(target)
            self.written.update(forgotten.locations)
            state.apply([forgotten, *self.machine.leave])
            self._note_stack(address, state, worst.stack)
            return step.end, worst.cost
        loops = isinstance(meaning.jump, int) and target <= address and not meaning.calls
        if loops and not counted and (step.in_library or meaning.shift_loop):
            name = f"passes {address}"
            state.depend_on(name)
            state.known[name] = state.known.get(name, 0) + 1
            if state.known[name] > MAX_BIT_PASSES:
                return self.machine.exit, -math.inf
        return target, 0

    def _note_stack(self, address: int, state: MachineState, below: int) -> None:
        pointer = state.known.get(self.machine.stack_pointer)
        if pointer is None:
            raise self._unbounded(address, "takes an amount of stack that its data decides")
        self.lowest = min(self.lowest, pointer - below)

    def _unbounded(self, address: int, reason: str) -> Unbounded:
        return Unbounded(f"{self.code.listing[address].function} {reason}, near {address:#x}.")


def _picture(
    state: MachineState, needed: frozenset[Location]
) -> frozenset[tuple[Location, int | None]]:
    return frozenset((location, state.known.get(location)) for location in needed)


def find_worst_case(
    architecture: str,
    image: Image,
    listing: dict[int, Instruction],
    timings: dict[int, Timing],
    one_row: bool = False,
) -> WorstCase:
    """The arguments are pointers to separate arrays. With `one_row`, the fourth is a count of 1."""
    machine = _MACHINES[architecture]
    arguments: dict[Location, int] = dict(machine.arguments.items())
    if one_row:
        arguments.update(machine.count_of_one.items())
    return _Search(_Code(machine, image, listing, timings)).run(image.entry, arguments)
