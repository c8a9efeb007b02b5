"""The meaning of Thumb instructions, from Armv6-M to Helium."""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from rbfgen.run.job import INPUT, MORE_ARRAYS, OUTPUT, RETURN, STACK
from rbfgen.run.listing import CONDITIONS, Instruction, register_list, words_of
from rbfgen.run.worst.effects import (
    ADDRESS,
    ASSUMED,
    TARGET,
    WORD,
    Effect,
    Forget,
    Guard,
    Load,
    Machine,
    Meaning,
    Operand,
    Store,
    add,
    assign,
    move,
    signed,
)

SP, LR, PC = "r13", "r14", "r15"
_FLAGS = ("result", "carry", "overflow", ASSUMED)  # N and Z are read off the result

_TESTS: dict[str, tuple[Callable[..., object], tuple[str, ...]]] = {
    "eq": (operator.not_, ("result",)),
    "cs": (bool, ("carry",)),
    "mi": (lambda result: result >> 31, ("result",)),
    "vs": (bool, ("overflow",)),
    "hi": (lambda carry, result: carry and result, ("carry", "result")),
    "ge": (lambda overflow, result: result >> 31 == overflow, ("overflow", "result")),
    "gt": (lambda overflow, result: result and result >> 31 == overflow, ("overflow", "result")),
}
_BINARY: dict[str, Callable[[int, int], int]] = {
    "and": operator.and_,
    "orr": operator.or_,
    "eor": operator.xor,
    "bic": lambda a, b: a & ~b,
    "orn": lambda a, b: (a | ~b) & WORD,
    "mul": lambda a, b: a * b & WORD,
    "lsl": lambda a, b: a << (b & 255) & WORD,
    "lsr": lambda a, b: a >> (b & 255),
    "asr": lambda a, b: signed(a) >> (b & 255) & WORD,
    "movt": lambda a, b: a & 0xFFFF | b << 16,
}
_UNARY: dict[str, Callable[[int], int]] = {
    "mov": int,
    "movw": int,
    "mvn": lambda a: a ^ WORD,
    "uxtb": lambda a: a & 0xFF,
    "uxth": lambda a: a & 0xFFFF,
    "sxtb": lambda a: signed(a, 8) & WORD,
    "sxth": lambda a: signed(a, 16) & WORD,
}
# Each is a + b + carry: what inverts a, what inverts b, and the carry.
_SUMS: dict[str, tuple[int, int, Operand]] = {
    "add": (0, 0, 0),
    "addw": (0, 0, 0),
    "adc": (0, 0, "carry"),
    "sub": (0, WORD, 1),
    "subw": (0, WORD, 1),
    "sbc": (0, WORD, "carry"),
    "rsb": (WORD, 0, 1),
}
_COMPARISONS = {"cmp": "subs", "cmn": "adds", "tst": "ands", "teq": "eors"}
_TWO_RESULTS = re.compile(
    r"[su]m(ull|lal|lsld|aal).*|(asr|lsl|lsr|[su]q?r?sh[lr])l|vr?(ml[as]l|addl).*|v[id]w?dup.*"
)
_ACCESS = re.compile(r"(v?)(ld|st)(r|[24]\d)(s?)([bhwd]?)[te]?")
_MULTIPLE = re.compile(r"v?(push|pop|ldm|stm)(ia|db)?")


def _meaning(instruction: Instruction, listing: Mapping[int, Instruction]) -> Meaning:
    meaning = _flow(instruction) or Meaning(_effects(instruction))
    if meaning.jump is None and PC in meaning.written:
        meaning = replace(meaning, jump=PC)
    if not instruction.condition:
        return meaning
    codes = CONDITIONS.split("|")
    code = codes.index(instruction.condition)
    test, operands = _TESTS[codes[code & ~1]]
    guard = Guard(lambda *values: bool(test(*values)) != code & 1, operands, code)
    return replace(meaning, guard=guard)


def _flow(instruction: Instruction) -> Meaning | None:
    name, operands = instruction.name, instruction.operands
    if name in ("b", "bl", "bx", "blx"):
        target = operands[0] if name.endswith("x") else int(operands[0], 16)
        if name in ("b", "bx"):
            return Meaning(jump=target)
        return Meaning([move(TARGET, target), move(LR, instruction.end | 1)], TARGET, calls=True)
    if name in ("cbz", "cbnz"):
        test = operator.not_ if name == "cbz" else bool
        return Meaning(jump=int(operands[1], 16), guard=Guard(test, operands[:1]))
    if name in ("tbb", "tbh"):
        effects, _ = _addressing(instruction, 0)
        jump = assign(TARGET, lambda entry: instruction.end + 2 * entry, TARGET)
        return Meaning([*effects, Load(TARGET, 1 if name == "tbb" else 2), jump], TARGET)
    if name in ("dls", "wls", "dlstp", "wlstp"):
        lanes = 128 // int(instruction.text.split()[0].partition(".")[2] or 128)
        effects = [move(LR, operands[1]), move("lanes", lanes)]
        if name.startswith("d"):
            return Meaning(effects)
        skip, enter = int(operands[2], 16), instruction.end
        return Meaning([*effects, assign(TARGET, lambda n: enter if n else skip, LR)], TARGET)
    if name in ("le", "letp"):
        if len(operands) == 1:
            return Meaning(jump=int(operands[0], 16))
        step: Operand = "lanes" if name == "letp" else 1
        count = assign(LR, operator.sub, LR, step)
        return Meaning([count], int(operands[1], 16), Guard(operator.gt, (LR, step)))
    return None


def _effects(instruction: Instruction) -> list[Effect]:
    name, operands = instruction.name, instruction.operands
    if match := _MULTIPLE.fullmatch(name):
        return _multiple(match[1], match[2], operands)
    if match := _ACCESS.fullmatch(name):
        return _access(instruction, match)
    if name in _COMPARISONS:
        return _arithmetic(instruction, _COMPARISONS[name], ("discarded", *operands))
    if name in ("neg", "negs"):
        return _arithmetic(instruction, name.replace("neg", "rsb"), (*operands, "#0"))
    if name == "vmov" and len(operands) == 2 and all(op[0] in "rs" for op in operands):
        return [move(*operands)]  # compilers park counters in spare FPU registers
    if name in ("mla", "mls"):
        sign = 1 if name == "mla" else -1
        return [assign(operands[0], lambda a, b, c: add(c, sign * a * b), *operands[1:])]
    if name in ("msr", "vmrs") and operands[0].upper().startswith(("APSR", "CPSR")):
        return [Forget(_FLAGS)]
    return _arithmetic(instruction, name, operands)


def _value(instruction: Instruction, operand: str) -> Operand:
    if operand == PC:  # word-aligned wherever a constant is added to it
        aligned = "#" in instruction.operands[-1] and instruction.name != "tbh"
        return (instruction.address + 4) & ~(3 if aligned else 0)
    return int(operand[1:], 0) & WORD if operand.startswith("#") else operand


def _shifted(instruction: Instruction, operands: list[str]) -> tuple[list[Effect], list[Operand]]:
    """The operands' values, with a trailing shift applied to the one before it."""
    kind, _, amount = operands[-1].partition(" ")
    if not amount and kind != "rrx":
        return [], [_value(instruction, operand) for operand in operands]
    first = [_value(instruction, operand) for operand in operands[:-2]]
    if kind not in _BINARY:
        return [Forget(("shifted",))], [*first, "shifted"]
    shift = assign("shifted", _BINARY[kind], operands[-2], _value(instruction, amount))
    return [shift], [*first, "shifted"]


def _arithmetic(instruction: Instruction, name: str, operands: tuple[str, ...]) -> list[Effect]:
    base = name.removesuffix("s")
    if not any(base in table for table in (_SUMS, _BINARY, _UNARY)):
        pair = _TWO_RESULTS.fullmatch(name) or (name == "vmov" and len(operands) > 2)
        names = [word for operand in operands[: 2 if pair else 1] for word in words_of(operand)]
        return [Forget((*names, *(_FLAGS if name in ("rors", "rrxs") else ())))]

    destination = operands[0]
    effects, values = _shifted(instruction, list(operands[1:]))
    if base not in _UNARY and len(values) == 1:
        values.insert(0, _value(instruction, destination))
    if base in _SUMS:
        flip_a, flip_b, carry = _SUMS[base]

        def total(a: int, b: int, c: int) -> int:
            return (a ^ flip_a) + (b ^ flip_b) + c

        def overflows(a: int, b: int, c: int) -> int:
            return signed(a ^ flip_a) + signed(b ^ flip_b) + c != signed(total(a, b, c))

        if base == name:
            return [*effects, assign(destination, lambda *v: total(*v) & WORD, *values, carry)]
        effects += [
            assign("result", lambda *v: total(*v) & WORD, *values, carry),
            assign("overflow", overflows, *values, carry),
            assign("carry", lambda *v: total(*v) >> 32, *values, carry),
        ]
        return [*effects, move(destination, "result"), Forget((ASSUMED,))]
    if name == "lsrs" and isinstance(values[1], int):  # the last bit that leaves is the carry
        effects += [assign("carry", lambda a, b: a << 1 >> b & 1, *values)]
        effects += [assign(destination, _BINARY[base], *values), move("result", destination)]
        return [*effects, Forget((ASSUMED,))]
    effects.append(assign(destination, _BINARY.get(base) or _UNARY[base], *values))
    if base == name:
        return effects
    # Only a shift, or an immediate that is rotated into place, changes the carry.
    plain = instruction.size == 2 and base not in ("lsl", "lsr", "asr")
    return [*effects, move("result", destination), Forget((ASSUMED, *([] if plain else ["carry"])))]


def _addressing(instruction: Instruction, index: int) -> tuple[list[Effect], list[Effect]]:
    """What comes before an access through operands[index], and the write-back after it."""
    bracket, *after = instruction.operands[index:]
    parts = bracket.strip("[]!").split(", ")
    effects, values = _shifted(instruction, parts)
    effects.append(assign(ADDRESS, add, values[0], values[1] if len(values) > 1 else 0))
    if after:
        return effects, [assign(parts[0], add, parts[0], _value(instruction, after[0]))]
    if not bracket.endswith("!"):
        return effects, []
    if instruction.name[3:4] in ("2", "4"):  # an interleaving access steps over all its vectors
        return effects, [assign(parts[0], add, parts[0], 16 * int(instruction.name[3]))]
    return effects, [assign(parts[0], add, parts[0], values[1] if len(values) > 1 else 0)]


def _access(instruction: Instruction, match: re.Match[str]) -> list[Effect]:
    vector, direction, _, extends, width = match.groups()
    index = next(n for n, operand in enumerate(instruction.operands) if operand[0] == "[")
    before, after = _addressing(instruction, index)
    first = instruction.operands[0]
    if first.startswith(("q", "{")):  # lanes may be masked, widened or interleaved
        words = register_list(first)
        if direction == "ld":
            return [Forget(tuple(words)), *after]
        size = int(instruction.text.split()[0].rpartition(".")[2].lstrip("usf"))
        stored = 4 * len(words) * {"b": 8, "h": 16}.get(width, size) // size
        return [*before, Store("unknown", stored), *after]
    words = [word for operand in instruction.operands[:index] for word in words_of(operand)]
    if width == "d" and len(words) == 1:
        words.append(f"r{int(first[1:]) + 1}")
    size = 4 if vector else {"b": 1, "h": 2}.get(width, 4)
    return [*before, *_transfers(direction == "ld", words, size, bool(extends)), *after]


def _multiple(kind: str, order: str | None, operands: tuple[str, ...]) -> list[Effect]:
    words = register_list(operands[-1])
    base = f"{SP}!" if kind in ("push", "pop") else operands[0]
    register, down = base.rstrip("!"), kind == "push" or order == "db"
    span = -4 * len(words) if down else 4 * len(words)
    effects: list[Effect] = [assign(ADDRESS, add, register, min(span, 0))]
    if base.endswith("!"):
        effects.append(assign(register, add, register, span))
    return [*effects, *_transfers(kind in ("pop", "ldm"), words)]


def _transfers(loads: bool, words: list[str], size: int = 4, extends: bool = False) -> list[Effect]:
    effects: list[Effect] = []
    for word in words:
        effects += [Load(word, size, extends) if loads else Store(word, size)]
        effects += [assign(ADDRESS, add, ADDRESS, size)]
    return effects[:-1]


THUMB = Machine(
    _meaning,
    stack_pointer=SP,
    stack=STACK,
    entry=[move(SP, STACK.stop), move(LR, RETURN | 1)],
    exit=RETURN,
    arguments={f"r{n}": address for n, address in enumerate((INPUT, OUTPUT, *MORE_ARRAYS))},
    count_of_one={"r3": 1},
    scratch=frozenset({"r0", "r1", "r2", "r3", "r12", LR, *_FLAGS, *(f"s{n}" for n in range(16))}),
)
