#include "machine.h"

#define SHAFT_STEP 2687u /* in 65536ths of a turn for each sample: 41 Hz */
#define KNOCK_INTERVAL 23u

/* Two parabolas, which are within 6 % of a sine. */
static int32_t wave(int32_t amplitude, uint32_t phase)
{
    const int32_t x = (int16_t)phase;
    const int32_t height = (x * (32768 - ((x < 0) ? -x : x))) >> 16;
    return (amplitude * height) >> 12;
}

/* The sum of four random bytes is nearly normal. Its deviation here is 9 mg. */
static int32_t noise(void)
{
    static uint32_t bits = 1u;
    bits ^= bits << 13;
    bits ^= bits >> 17;
    bits ^= bits << 5;
    const uint32_t pairs = (bits & 0x00FF00FFu) + ((bits >> 8) & 0x00FF00FFu);
    return ((int32_t)((pairs & 0xFFFFu) + (pairs >> 16)) - 510) / 16;
}

int32_t machine_sample(const machine_t *machine)
{
    static uint32_t phase, since_knock;
    static int32_t ringing;
    phase += SHAFT_STEP;
    ringing = -ringing * 3 / 4;
    if (++since_knock == KNOCK_INTERVAL) {
        since_knock = 0u;
        ringing += machine->knock;
    }
    return wave(machine->wobble, phase) + wave(machine->blades, 7u * phase) + ringing + noise();
}
