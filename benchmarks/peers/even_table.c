/* An evenly spaced table with linear interpolation, and the input check that rbfgen's C has.
 * benchmarks/curves.py writes even_table.h, which holds its numbers. */
#include <stdint.h>

#if defined(__AVR__)
#include <avr/pgmspace.h>
#define IN_FLASH PROGMEM
#define READ(place) ((sizeof(place) == 2u) ? (entry_t)pgm_read_word(&(place)) : (entry_t)pgm_read_dword(&(place)))
#else
#define IN_FLASH
#define READ(place) (place)
#endif

#include "even_table.h"

int even_table(const int32_t *input, int32_t *output)
{
    int status = 0;
    uint32_t above = (uint32_t)input[0] - (uint32_t)LOW;
    if (above > SPAN) {
        above = (input[0] < LOW) ? 0u : SPAN;
        status = -2;
    }
    const entry_t *const entry = &table[above >> STEP_BITS];
    const int32_t left = (int32_t)READ(entry[0]);
    const int32_t right = (int32_t)READ(entry[1]);
    const int32_t within = (int32_t)(above & ((UINT32_C(1) << STEP_BITS) - 1u));
    /* The output keeps the product's fraction bits, so it is not rounded again. */
    output[0] = (left * (INT32_C(1) << STEP_BITS)) + ((right - left) * within);
    return status;
}
