/* Prints 40 seconds of a healthy fan on the test bench, as the table to train on. */
#include "console.h"
#include "machine.h"

#define N_SAMPLES 40000

int main(void)
{
    const machine_t bench = {.wobble = 40, .blades = 15, .knock = 0};
    console_text("acceleration (mg)\n");
    for (int32_t i = 0; i < N_SAMPLES; i++) {
        console_number(machine_sample(&bench), 0u);
        console_text("\n");
    }
    return 0;
}
