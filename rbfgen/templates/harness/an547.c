/* Calls a function on each row, on QEMU's mps3-an547, and writes records by semihosting. */
#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define CPACR        REGISTER(0xE000ED88u)
#define COUNTER      REGISTER(0x49302018u) /* its rate depends on the QEMU release */
#define ALARM_LOAD   REGISTER(0x4802E000u) /* the 32 kHz watchdog, whose interrupt is the NMI */
#define ALARM_ENABLE REGISTER(0x4802E008u)

enum { SYS_OPEN = 0x01, SYS_WRITE = 0x05, SYS_EXIT_EXTENDED = 0x20 };
enum { FINISHED = 0, FAULTED = 3, STUCK = 4 };

typedef int function(const uint32_t *, uint32_t *);

static uint32_t record[2 + HARNESS_N_SLOTS];
static uint32_t caller_stack;

__attribute__((always_inline)) static inline
uint32_t semihost(uint32_t operation, uint32_t first, uint32_t second, uint32_t third)
{
    const uint32_t block[] = {first, second, third};
    register uint32_t r0 __asm__("r0") = operation;
    register const uint32_t *r1 __asm__("r1") = block;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

static void leave(uint32_t status)
{
    const uint32_t application_exit = 0x20026;
    semihost(SYS_EXIT_EXTENDED, application_exit, status, 0);
}

static void faulted(void) { leave(FAULTED); }
static void stuck(void) { leave(STUCK); }

__attribute__((naked)) static int idle(const uint32_t *input, uint32_t *output)
{
    __asm__("bx lr");
}

/* Three instructions and a loop of two: a known length, to find the counter's rate. */
__attribute__((naked)) static int yardstick(const uint32_t *input, uint32_t *output)
{
    __asm__("mov r0, %0\n\tnop\n1:\tsubs r0, #2\n\tbne 1b\n\tbx lr" ::"i"(HARNESS_YARDSTICK));
}

__attribute__((noipa)) static void timed_call(function *callee, const uint32_t *input)
{
    __asm__ volatile("mov %0, sp" : "=r"(caller_stack));
    const uint32_t start = COUNTER;
    record[0] = (uint32_t)callee(input, record + 2);
    record[1] = COUNTER - start;
}

__attribute__((noinline)) static void run(void)
{
    static const char name[] = "records";
    const uint32_t write_binary = 5;
    const uint32_t file = semihost(SYS_OPEN, (uint32_t)name, write_binary, sizeof name - 1);

    timed_call(idle, 0);
    const uint32_t idle_ticks = record[1];
    timed_call(yardstick, 0);
    const uint32_t yardstick_ticks = record[1];
    volatile uint32_t *const bottom = (uint32_t *)(HARNESS_STACK_TOP - HARNESS_STACK_SIZE);
    const uint32_t paint = HARNESS_PAINT * 0x01010101u;
    volatile uint32_t *word;
    for (word = bottom; (uint32_t)word < caller_stack; word++) {
        *word = paint;
    }

    ALARM_ENABLE = 1;
    for (uint32_t row = 0; row < HARNESS_N_ROWS; row++) {
        for (uint32_t slot = 0; slot < HARNESS_N_SLOTS; slot++) {
            record[2 + slot] = HARNESS_UNWRITTEN;
        }
        ALARM_LOAD = HARNESS_MAX_TICKS;
        timed_call((function *)HARNESS_ENTRY, (uint32_t *)HARNESS_ROWS + row * HARNESS_N_INPUTS);
        semihost(SYS_WRITE, file, (uint32_t)record, sizeof record);
    }

    for (word = bottom; (uint32_t)word < caller_stack && *word == paint; word++) {
    }
    record[0] = idle_ticks;
    record[1] = yardstick_ticks;
    record[2] = caller_stack - (uint32_t)word;
    semihost(SYS_WRITE, file, (uint32_t)record, 3 * sizeof record[0]);
}

void reset(void)
{
    CPACR |= 0xFu << 20; /* switch on the FPU and Helium */
    __asm__ volatile("dsb\n\tisb" ::: "memory");
    run();
    leave(FINISHED);
}

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    (void (*)(void))HARNESS_STACK_TOP, reset, stuck, faulted,
};
