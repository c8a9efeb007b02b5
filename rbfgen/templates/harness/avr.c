/* Calls a function on each row, on an ATmega328P, and prints records on the UART as hex.
 *
 * The job follows the program in flash: the number of rows, the size of the static RAM that the
 * last batch left, that RAM, then the rows. The harness has no static variables of its own. */
#include <avr/interrupt.h>
#include <avr/io.h>
#include <avr/pgmspace.h>
#include <avr/sleep.h>
#include <stdint.h>

typedef int function(const uint32_t *, uint32_t *);

struct record {
    int32_t returned;
    uint8_t fine, middle; /* timers that count 1, 32 and 1024 cycles */
    uint16_t coarse;
    uint32_t output[HARNESS_N_SLOTS];
};

extern function HARNESS_FUNCTION;
extern const uint8_t __data_load_end[];
extern uint8_t __heap_start[];

/* simavr takes characters at any pace, so nothing waits for the UART. */
static void print_digit(uint8_t digit)
{
    UDR0 = digit < 10 ? '0' + digit : 'a' - 10 + digit;
}

static void print(const char *tag, const void *data, uint16_t size)
{
    const uint8_t *byte = data;
    do {
        for (const char *letter = tag; pgm_read_byte(letter); letter++) {
            UDR0 = pgm_read_byte(letter);
        }
        for (uint8_t count = 0; count < 64 && size; count++, size--, byte++) {
            print_digit(*byte >> 4);
            print_digit(*byte & 15);
        }
        UDR0 = '\n';
    } while (size);
}

static void halt(void)
{
    cli();
    sleep_enable();
    sleep_cpu(); /* with interrupts off, this ends the simulation */
}

ISR(TIMER1_OVF_vect)
{
    print(PSTR("=stuck "), 0, 0);
    halt();
}

__attribute__((naked)) static int idle(const uint32_t *input, uint32_t *output)
{
    __asm__("ret");
}

/* Returns the lowest address of the stack that the call wrote to; `top` gets the highest. */
__attribute__((noinline, noclone)) static uint16_t
timed_call(function *callee, const uint32_t *input, struct record *record, uint16_t *top)
{
    volatile uint8_t *byte;
    *top = SP;
    for (byte = __heap_start; (uint16_t)byte <= SP; byte++) {
        *byte = HARNESS_PAINT;
    }
    TCCR1B = _BV(CS12) | _BV(CS10);
    TCCR2B = _BV(CS21) | _BV(CS20);
    TCCR0B = _BV(CS00);
    TCNT1 = 0;
    TCNT2 = 0;
    TCNT0 = 0;
    const int returned = callee(input, record->output);
    record->fine = TCNT0;
    record->middle = TCNT2;
    record->coarse = TCNT1;
    TCCR0B = TCCR2B = TCCR1B = 0;
    record->returned = returned;
    for (byte = __heap_start; *byte == HARNESS_PAINT; byte++) {
    }
    return (uint16_t)byte;
}

int main(void)
{
    const uint8_t *job = __data_load_end;
    uint16_t n_rows = pgm_read_word(job);
    const uint16_t saved = pgm_read_word(job + 2);
    uint32_t input[HARNESS_N_INPUTS];
    struct record record;
    struct { uint8_t fine, middle; uint16_t coarse, top, bottom; } end;

    UCSR0B = _BV(TXEN0);
    print(PSTR("=start "), 0, 0);
    memcpy_P((void *)RAMSTART, job + 4, saved);
    job += 4 + saved;
    TIMSK1 = _BV(TOIE1);
    sei();

    end.bottom = timed_call(idle, input, &record, &end.top);
    end.fine = record.fine;
    end.middle = record.middle;
    end.coarse = record.coarse;
    for (; n_rows; n_rows--, job += sizeof input) {
        memcpy_P(input, job, sizeof input);
        for (uint16_t slot = 0; slot < HARNESS_N_SLOTS; slot++) {
            record.output[slot] = HARNESS_UNWRITTEN;
        }
        const uint16_t bottom = timed_call(HARNESS_FUNCTION, input, &record, &end.top);
        if (bottom < end.bottom) {
            end.bottom = bottom;
        }
        print(PSTR("=row "), &record, sizeof record);
    }
    print(PSTR("=state "), (void *)RAMSTART, (uint16_t)__heap_start - RAMSTART);
    print(PSTR("=end "), &end, sizeof end);
    halt();
}
