/* Watches a fan for a failing bearing. The timer's interrupt pushes each sample, and the main loop
 * scores each window. The fan shakes more than the one on the test bench did, so the firmware first
 * teaches the model what is normal here. */
#include <stdbool.h>

#include "console.h"
#include "fan.h"
#include "machine.h"
#include "period.h"

#define SAMPLE_RATE_HZ 1000u
#define WATCHED_WINDOWS 100 /* in each phase after teaching */
#define MOST_FALSE_ALARMS 3

static machine_t machine = {.wobble = 110, .blades = 15, .knock = 0};
static fan_state_t state;

/* The interrupt fills `features` and sets `is_ready`. Until the main loop has cleared that, it
 * leaves them alone. */
static volatile int32_t features[FAN_N_INPUTS];
static volatile bool is_ready;
static volatile int32_t lost_windows;

void systick(void)
{
    static fan_window_t window;
    int32_t input[FAN_N_INPUTS];
    const int32_t sample = machine_sample(&machine);
    if (fan_push_fixed(&window, &sample, input) != FAN_OK) {
        return;
    }
    if (is_ready) {
        lost_windows++;
        return;
    }
    for (int i = 0; i < FAN_N_INPUTS; i++) {
        features[i] = input[i];
    }
    is_ready = true;
}

static void wait_for_window(int32_t *input)
{
    while (!is_ready) {
        __asm__ volatile("wfi" ::: "memory"); /* if it misses the flag, the next sample wakes it */
    }
    for (int i = 0; i < FAN_N_INPUTS; i++) {
        input[i] = features[i];
    }
    is_ready = false;
}

/* Returns how many windows raised the alarm. `input` is left as the last one. */
static int32_t watch(const char *phase, int32_t *input)
{
    int32_t alarms = 0;
    int32_t score = 0;
    for (int i = 0; i < WATCHED_WINDOWS; i++) {
        wait_for_window(input);
        (void)fan_novelty_learned_fixed(&state, input, &score); /* a failure scores the maximum */
        alarms += (score > FAN_NOVELTY_THRESHOLD_FIXED) ? 1 : 0;
    }
    console_text(phase);
    console_figure(", alarms: ", alarms, 0u, " of 100 windows");
    console_figure("  last score: ", score, 3u, "");
    return alarms;
}

int main(void)
{
    int32_t input[FAN_N_INPUTS];
    fan_reset(&state); /* a product would `restore` what it had sealed and stored */
    period_start(CLOCK_HZ / SAMPLE_RATE_HZ);
    __asm__ volatile("cpsie i" ::: "memory");

    (void)watch("before teaching", input);
    int32_t refused = 0;
    for (int i = 0; i < TAUGHT_WINDOWS; i++) {
        wait_for_window(input);
        refused += (fan_teach_fixed(&state, input, 0) != FAN_OK) ? 1 : 0;
    }
    const int32_t false_alarms = watch("after teaching", input);
    machine.knock = 120;
    const int32_t true_alarms = watch("failing bearing", input);
    console_figure("  most to blame: input ", fan_blame_learned_fixed(&state, input), 0u, "");
    console_figure("lost windows: ", lost_windows, 0u, "");

    const bool passed = (refused == 0) && (lost_windows == 0) &&
        (false_alarms <= MOST_FALSE_ALARMS) && (true_alarms == WATCHED_WINDOWS);
    console_text(passed ? "PASS\n" : "FAIL\n");
    return passed ? 0 : 1;
}
