import numpy as np
import pytest

from rbfgen.run import Firmware

ROW = np.array([[3, 0, 0, 0]])


def assembled(lines, target):
    """A function of just these instructions."""
    start = [] if target == "avr" else [".syntax unified", ".balign 4"]
    text = "\\n".join([*start, *lines.split("; ")])
    return Firmware({"f.c": f'__attribute__((naked)) int f(void) {{ __asm__("{text}"); }}'}, target)


# Each sum is written out from the rules in rbfgen/run/timing.py.
@pytest.mark.parametrize(
    ("target", "lines", "cycles"),
    [
        (
            "cortex-m0plus",
            "ldr r2, [r0]; ldr r3, [r0]; muls r2, r3; str r2, [r1]; bx lr",
            2 + 2 + 1 + 2 + 2,
        ),
        ("cortex-m0plus", "push {r4, lr}; ldm r0!, {r2, r3, r4}; pop {r4, pc}", 3 + 4 + 5),
        ("cortex-m0plus", "push {lr}; bl 1f; pop {pc}; 1: bx lr", 2 + 3 + 2 + 4),
        ("cortex-m0plus", "movs r2, #3; 1: subs r2, #1; bne 1b; bx lr", 1 + 3 + 2 + 2 + 1 + 2),
        ("cortex-m0", "push {lr}; bl 1f; pop {pc}; 1: bx lr", 2 + 4 + 3 + 5),
        (
            "cortex-m3",
            "mla r2, r2, r2, r2; smull r2, r3, r2, r2; udiv r2, r2, r3; bx lr",
            2 + 5 + 12 + 4,
        ),
        ("cortex-m3", "smlal r2, r3, r0, r0; bx lr", 7 + 4),
        ("cortex-m4", "ldr r2, [r0, #4]; ldr r3, [r0, r2]; bx lr", 2 + 1 + 2 + 4),
        (
            "cortex-m4",
            "mla r2, r2, r2, r2; smull r2, r3, r2, r2; smlad r2, r2, r2, r2; bx lr",
            2 + 1 + 1 + 4,
        ),
        (
            "cortex-m4",
            "ldr r2, [r0]; ldrh r3, [r0]; str r2, [r1]; ldr r2, [r0]; bx lr",
            2 + 1 + 1 + 2 + 4,
        ),
        ("cortex-m4", "ldrd r2, r3, [r0]; cmp r0, #0; it ne; bxne lr; bx lr", 3 + 1 + 1 + 4),
        ("cortex-m4f", "vldr s0, [r0]; vldr s1, [r0]; vldm r0, {d1-d2}; bx lr", 2 + 1 + 5 + 4),
        (
            "cortex-m4f",
            "vfma.f32 s0, s1, s2; vdiv.f32 s0, s0, s1; vmul.f32 s0, s0, s0; bx lr",
            3 + 1 + 14 + 1 + 1 + 4,
        ),
        ("cortex-m7", "vdiv.f32 s0, s0, s1; ldr r2, [r0]; bx lr", 3),
        (
            "cortex-m55",
            "mov r2, lr; movs r3, #9; dls lr, r3; 1: vldrw.32 q0, [r0]; le lr, 1b; bx r2",
            3 + 18 + 1,
        ),
        (
            "cortex-m55",
            "mov r2, lr; movs r3, #9; dlstp.32 lr, r3; 1: vldrw.32 q0, [r0]; letp lr, 1b; bx r2",
            3 + 6 + 1,
        ),
        ("avr", "ldi r24, 3; 1: mul r2, r2; dec r24; brne 1b; clr r1; ret", 1 + 9 + 5 + 1 + 4),
    ],
)
def test_costs_follow_the_table(target, lines, cycles):
    firmware = assembled(lines, target)
    assert firmware.call("f", ROW, 1, timed=True).costs.tolist() == [cycles]
    assert firmware.worst_case("f").cost == cycles


WIDE = "add.w r2, r2, #1; "


@pytest.mark.parametrize(
    ("lines", "cycles"),
    [
        # A float result that the next instruction takes, in each way that it can.
        ("vmul.f32 s0, s1, s2; vadd.f32 s3, s3, s0", 1 + 1 + 1),
        ("vmul.f32 s0, s1, s2; vmul.f32 s4, s1, s2; vadd.f32 s3, s3, s0", 3),
        ("vmul.f32 s0, s1, s2; vadd.f32 s0, s1, s2", 2),
        ("vmul.f32 s0, s1, s2; vfma.f32 s0, s1, s2", 1 + 1 + 3),
        ("vadd.f32 s0, s1, s2; vstr s0, [r1]", 1 + 1 + 2),
        ("vadd.f32 s0, s1, s2; vstmia r1, {s0}", 1 + 1 + 2),
        ("vsub.f32 s0, s1, s2; vcmp.f32 s0, s1", 1 + 1 + 1),
        ("vcvt.s32.f32 s1, s1; vmov r2, r3, d0", 1 + 1 + 2),
        ("vneg.f32 s0, s1; vadd.f32 s0, s0, s0", 2),
        # Moves, and 64-bit accesses.
        ("vmov s0, r2; vmov r2, r3, s2, s3; vmov.f32 s0, s1", 2 + 2 + 1),
        ("vldr d0, [r0]; vldr d1, [r0]", 3 + 3),
        # An address from the instruction before.
        ("adds r0, #4; ldr r2, [r0]", 1 + 1 + 2),
        ("movs r3, #0; str r2, [r1, r3]", 1 + 1 + 2),
        ("adds r0, #4; vldmia r0!, {s0-s1}", 1 + 1 + 3),
        ("adds r0, #4; movs r3, #0; ldr r2, [r0]", 1 + 1 + 2),
        ("movs r2, #4; str r2, [r1]", 1 + 2),
        ("cmp r0, #4; ldr r2, [r0]", 1 + 2),
        ("ldr r2, [r0], #4; ldr r3, [r0]", 2 + 2),
        # Literals.
        ("ldr r2, [pc, #0]; nop", 3 + 1),
        ("vldr s0, [pc, #0]; nop", 3 + 1),
        # 32-bit instructions that straddle words.
        (f"{WIDE * 6}nop", 7),
        (f"nop; {WIDE * 2}nop", 4),
        (f"nop; {WIDE * 6}nop", 8 + 1),
        (f"nop; {WIDE * 3}ldr.w r3, [r0]; {WIDE * 2}nop", 9 + 2),
        (f"b 1f; nop; 1: {WIDE}nop", 3 + 2),
        (f"b 1f; nop; nop; 1: {WIDE}nop", 4 + 2),
    ],
)
def test_the_m4_stalls_in_a_trace_and_on_the_longest_path(lines, cycles):
    firmware, returning = assembled(f"{lines}; bx lr", "cortex-m4f"), 4
    assert firmware.call("f", ROW, 1, timed=True).costs.tolist() == [cycles + returning]
    assert firmware.worst_case("f").cost == cycles + returning


LOOP = """
#include <stdint.h>
int f(const int32_t *in) { for (volatile int32_t i = 0; i < in[0]; i++) {} return 0; }
"""


@pytest.mark.parametrize("target", ["cortex-m55", "avr"])
def test_timers_count_long_calls_exactly(target):
    passes = np.array([1, 2, 7, 300, 5001, 77_777])
    costs = Firmware({"f.c": LOOP}, target).call("f", passes[:, None], timed=True).costs
    np.testing.assert_array_equal(costs, costs[0] + (costs[1] - costs[0]) * (passes - 1))


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m55", "riscv32"])
def test_the_profile_adds_up_to_the_cost(target):
    firmware, rows = Firmware({"f.c": LOOP}, target), np.array([[10], [30]])
    profile = firmware.profile("f", rows)
    assert profile.total == firmware.call("f", rows, timed=True).costs.mean()
    assert max(line.count for line in profile.lines) in (20, 21)
    assert profile.lines[0].instruction.text in str(profile)
