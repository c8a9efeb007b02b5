"""What is known along one path, and where that knowledge came from."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from rbfgen.run.image import Image
from rbfgen.run.worst.effects import (
    ADDRESS,
    ASSUMED,
    WORD,
    Assign,
    Effect,
    Forget,
    Guard,
    Load,
    Machine,
    Operand,
    Store,
    signed,
)

# A register's name, or a stack slot's address and size.
Location: TypeAlias = str | tuple[int, int]

_SIZES = (1, 2, 4)


class Memory:
    """What all paths share: the constants in flash, and which stores are worth following."""

    def __init__(self, machine: Machine, image: Image) -> None:
        self.machine, self.image = machine, image
        self._offsets: dict[int, int | None] = {}

    def is_scalar(self, store: Effect, offset: int) -> bool:
        """A store that moves about the frame fills an array, and arrays steer no loop."""
        if self._offsets.setdefault(id(store), offset) != offset:
            self._offsets[id(store)] = None
        return self._offsets[id(store)] is not None


class MachineState:
    """Known values, and a trail of (location written, locations read) since the last fork."""

    def __init__(self, memory: Memory, known: dict[Location, int]) -> None:
        self.memory, self.known = memory, known
        self.trail: list[tuple[Location | None, Sequence[Location | int]]] = []

    def fork(self) -> "MachineState":
        return MachineState(self.memory, self.known.copy())

    def depend_on(self, *operands: Location | int) -> None:
        self.trail.append((None, operands))

    def needed_before(self, needed: Iterable[Location]) -> frozenset[Location]:
        """The locations that steer the flow from the trail's start, given those from its end."""
        live: set[Location | int] = set(needed)
        for written, read in reversed(self.trail):
            if written is None or written in live:
                live.discard(written)
                live.update(read)
        return frozenset(location for location in live if not isinstance(location, int))

    def values(self, operands: Sequence[Operand]) -> list[int] | None:
        known = self.known
        values = []
        for operand in operands:
            value = known.get(operand) if isinstance(operand, str) else operand
            if value is None:
                return None
            values.append(value)
        return values

    def decide(self, guard: Guard) -> tuple[bool | None, Sequence[Operand]]:
        """Whether the guard holds, if that is known, and what says so."""
        if (values := self.values(guard.operands)) is not None:
            return bool(guard.holds(*values)), guard.operands
        assumed = self.known.get(ASSUMED)
        if guard.code is not None and assumed in (guard.code, guard.code ^ 1):
            return assumed == guard.code, (ASSUMED,)
        return None, ()

    def set(self, location: Location, value: int | None, read: Sequence[Location | int]) -> None:
        if value is None:
            self.known.pop(location, None)
        else:
            self.known[location] = value
            self.trail.append((location, read))

    def apply(self, effects: Iterable[Effect], certain: bool = True) -> None:
        """If the effects may or may not happen, what they write becomes unknown."""
        for effect in effects:
            if isinstance(effect, Assign):
                destination, function, operands = effect
                sure = certain or destination == ADDRESS
                values = self.values(operands) if sure else None
                self.set(destination, None if values is None else function(*values), operands)
            elif isinstance(effect, Forget):
                for location in effect.locations:
                    self.known.pop(location, None)
            elif isinstance(effect, Load):
                self._load(effect, certain)
            else:
                self._store(effect, effect.source if certain else "unknown", effect.size)

    def apply_if(
        self, runs: bool, read: Sequence[Operand], effects: Sequence[Effect], written: Sequence[str]
    ) -> None:
        """Run or skip a conditional instruction. What it may write then hangs on its guard."""
        if any(isinstance(effect, Store) for effect in effects):
            self.depend_on(*read)
        self.set("guard", runs, read)
        if runs:
            self.apply(effects)
        self.trail += [(name, (name, "guard")) for name in written]

    def _load(self, load: Load, certain: bool) -> None:
        address, memory = self.known.get(ADDRESS), self.memory
        value = None
        read: Sequence[Location] = (ADDRESS,)
        if address is not None and certain:
            if address in memory.machine.stack and not load.from_flash:
                value, read = self.known.get((address, load.size)), (ADDRESS, (address, load.size))
            elif load.from_flash or memory.machine.flash_is_data:
                value = memory.image.constant(address, load.size)
        if value is not None and load.signed:
            value = signed(value, 8 * load.size) & WORD
        self.set(load.destination, value, read)

    def _store(self, store: Effect, source: Operand, size: int) -> None:
        """A store to an unknown address is taken to stay inside its own array, as C demands."""
        address, machine = self.known.get(ADDRESS), self.memory.machine
        if address is None or address not in machine.stack:
            return
        for width in _SIZES:
            for start in range(address - address % width, address + size, width):
                self.known.pop((start, width), None)
        offset = address - self.known.get(machine.stack_pointer, 0)
        values = self.values((source,))
        if self.memory.is_scalar(store, offset) and values and address % size == 0:
            self.set((address, size), values[0] & ((1 << 8 * size) - 1), (ADDRESS, source))
