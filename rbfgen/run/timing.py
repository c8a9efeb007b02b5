"""What each instruction costs: modelled cycles at zero wait states, or else 1.

The M3's and M4's figures are from Arm's manuals (DDI 0337 and DDI 0439), at the upper end of each
range, so that a worst case errs high. A real core can save a cycle on a taken branch, a store or an
`it`, and ends a divide or an M3's long multiply early on small operands.

An instruction takes 1 cycle, and 1 more for each word that it loads or stores, unless a table below
says otherwise. One in an IT block costs the same whether or not its condition holds. A taken branch
adds 2 cycles, or 1 on an M0+. On an M3 or M4, each of these adds another:

- using the result of float arithmetic in the next instruction (DDI 0439; gcc's cortex-m4-fpu.md);
- taking an address from the result of the instruction before (DDI 0337);
- a literal load, which contends with the instruction fetch (DDI 0337);
- a branch to a 32-bit instruction that straddles two words, or to a computed address (DDI 0337);
- the third straddling instruction in a row
  (measured: https://compendium.i-0.nl/docs/instruction-alignment/rules).

A single load or store saves a cycle if it follows a single load that neither gives its address nor
updates a base (DDI 0337).
"""

import re
from dataclasses import dataclass

from rbfgen.run.listing import Instruction, register_list, words_of
from rbfgen.targets import Target

_LOAD = re.compile(r"v?ldr(s?[bh])?")
_SINGLE_ACCESS = re.compile(r"v?(ldr(s?[bh])?|str[bh]?)")
_MULTIPLE = re.compile(r"v?(push|pop|(ldm|stm)(ia|db)?)")
_FLOAT_ACCUMULATE = re.compile(r"v(fn?m|n?ml)[as]")
_FLOAT_ARITHMETIC = re.compile(rf"v(add|sub|n?mul|div|sqrt|cvt[rbt]?)|{_FLOAT_ACCUMULATE.pattern}")
_NO_RESULT = re.compile(r"v?str[bhd]?|vcmpe?|cm[pn]|tst|teq|cbn?z|bl?x")
_TWO_RESULTS = re.compile(r"ldrd|[su]m(ull|lal|lsld|aal).*")
_PC, _SP = "r15", "r13"

_M4 = {
    **dict.fromkeys(("mla", "mls"), 2),
    **dict.fromkeys(("ldrd", "strd", "tbb", "tbh"), 3),
    **dict.fromkeys(("sdiv", "udiv"), 12),
    **dict.fromkeys(("vdiv", "vsqrt"), 14),
}
_M3 = {**_M4, "smull": 5, "umull": 5, "smlal": 7, "umlal": 7}
# Published measurements find a lost cycle once this many 32-bit instructions in a row straddle
# word boundaries, and more than one if memory accesses are among them.
_STRADDLING_RUN = 3
_AVR = {
    **dict.fromkeys(("ld", "ldd", "lds", "st", "std", "sts", "push", "pop", "sbi", "cbi"), 2),
    **dict.fromkeys(("mul", "muls", "mulsu", "fmul", "fmuls", "fmulsu", "adiw", "sbiw"), 2),
    **dict.fromkeys(("rjmp", "ijmp"), 2),
    **dict.fromkeys(("jmp", "rcall", "icall", "lpm"), 3),
    **dict.fromkeys(("call", "ret"), 4),
}
AVR_SKIPS = ("cpse", "sbrc", "sbrs", "sbic", "sbis")


@dataclass(frozen=True)
class Timing:
    """An instruction's cost, which depends on where the core goes next."""

    onward: int = 1  # to the next instruction, with any stall or overlap between the two
    taken: int = 1  # when it branches


def timings(target: Target, listing: dict[int, Instruction]) -> dict[int, Timing]:
    if target.timing is None:
        return dict.fromkeys(listing, Timing())
    if target.timing == "avr":
        return {address: _avr(each, listing) for address, each in listing.items()}
    if target.timing in ("m0", "m0plus"):
        refill = 2 if target.timing == "m0" else 1
        return {address: _armv6m(each, refill) for address, each in listing.items()}
    table, starved = _M3 if target.timing == "m3" else _M4, _starved(listing)
    return {address: _armv7m(each, listing, table, starved) for address, each in listing.items()}


def _avr(instruction: Instruction, listing: dict[int, Instruction]) -> Timing:
    cost = _AVR.get(instruction.name, 1)
    if instruction.name in AVR_SKIPS and instruction.end in listing:
        return Timing(cost, cost + listing[instruction.end].size // 2)
    return Timing(cost, cost + instruction.name.startswith("br"))


def _armv6m(instruction: Instruction, refill: int) -> Timing:
    cost = 1 + _words_moved(instruction)
    return Timing(cost, cost + refill + (instruction.name in ("bl", "pop")))


def _armv7m(
    instruction: Instruction,
    listing: dict[int, Instruction],
    table: dict[str, int],
    starved: set[int],
) -> Timing:
    name, operands = instruction.name, instruction.operands
    cost = table.get(name, 1 + _words_moved(instruction))
    if _FLOAT_ACCUMULATE.fullmatch(name):
        cost = 3
    elif name == "vmov" and any(operand.startswith("r") for operand in operands):
        cost = 2  # between the core and the FPU, for one register or two
    cost += _PC in _address_registers(instruction) and "ldr" in name  # contends with the fetch
    cost += instruction.address in starved
    following = listing.get(instruction.end)
    between = _between(instruction, following) if following else 0
    return Timing(cost + between, cost + _refill(instruction, listing))


def _between(first: Instruction, second: Instruction) -> int:
    """The cycle that two neighbours lose to a stall, or save by overlapping."""
    results = _results(first)
    if results & _address_registers(second):
        return 1  # no result is forwarded to the address generator
    if _FLOAT_ARITHMETIC.fullmatch(first.name) and results & _sources(second):
        return 1
    if _LOAD.fullmatch(first.name) and _SINGLE_ACCESS.fullmatch(second.name):
        updates_base = first.operands[-1].endswith("!") or len(first.operands) > 2
        return -(not updates_base and _words_moved(first) == _words_moved(second) == 1)
    return 0


def _refill(branch: Instruction, listing: dict[int, Instruction]) -> int:
    """A target that straddles two words takes another fetch, as one in a register may."""
    if branch.name in ("b", "bl", "cbz", "cbnz"):
        target = listing.get(int(branch.operands[-1], 16))
        if target and not _straddles(target):
            return 2
    return 3


def _starved(listing: dict[int, Instruction]) -> set[int]:
    """The addresses of the instructions that wait a cycle for the fetch unit."""
    starved, run = set(), 0
    for address, instruction in sorted(listing.items()):
        if not _straddles(instruction):
            run = 0
        elif run >= _STRADDLING_RUN and _address_registers(instruction):
            run = 1
        else:
            run += 1
        if run == _STRADDLING_RUN:
            starved.add(address)
    return starved


def _straddles(instruction: Instruction) -> bool:
    return instruction.size == 4 and instruction.address % 4 != 0


def _words_moved(instruction: Instruction) -> int:
    if _MULTIPLE.fullmatch(instruction.name):
        return len(register_list(instruction.operands[-1]))
    if _SINGLE_ACCESS.fullmatch(instruction.name):
        return len(words_of(instruction.operands[0]))
    return 0


def _address_registers(instruction: Instruction) -> set[str]:
    if instruction.name.endswith(("push", "pop")):
        return {_SP}
    if _MULTIPLE.fullmatch(instruction.name):
        return set(words_of(instruction.operands[0]))
    brackets = [operand for operand in instruction.operands if operand.startswith("[")]
    return set(re.findall(r"r\d+", "".join(brackets)))


def _results(instruction: Instruction) -> set[str]:
    """The registers that it writes. An updated base is ready in time, and so is left out."""
    name, operands = instruction.name, instruction.operands
    if _MULTIPLE.fullmatch(name):
        return set(register_list(operands[-1])) if "ldm" in name or "pop" in name else set()
    if _NO_RESULT.fullmatch(name):
        return set()
    pair = _TWO_RESULTS.fullmatch(name) or (name == "vmov" and len(operands) > 2)
    return _registers(operands[: 2 if pair else 1])


def _sources(instruction: Instruction) -> set[str]:
    """The registers whose values it takes as data."""
    name, operands = instruction.name, instruction.operands
    if _MULTIPLE.fullmatch(name):
        return set(register_list(operands[-1])) - _results(instruction)
    reads_first = _NO_RESULT.fullmatch(name) or _FLOAT_ACCUMULATE.fullmatch(name)
    return _registers(operands if reads_first else operands[1:])


def _registers(operands: tuple[str, ...]) -> set[str]:
    return {word for operand in operands for word in words_of(operand)}
