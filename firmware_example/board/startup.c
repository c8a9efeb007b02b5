/* From reset to main, on any Cortex-M. */
#include <stdint.h>

#include "console.h"

#define CPACR (*(volatile uint32_t *)0xE000ED88u)
#define CPACR_FPU_FULL_ACCESS (0xFu << 20)
#define EXIT_FAULT 3

extern uint32_t stack_top[], data_image[], data_start[], data_end[], bss_start[], bss_end[];

int main(void);
void reset(void);

void reset(void)
{
#ifdef __ARM_FP
    CPACR |= CPACR_FPU_FULL_ACCESS;
    __asm__ volatile("dsb\n\tisb" ::: "memory");
#endif
    const uint32_t *from = data_image;
    for (uint32_t *to = data_start; to != data_end; to++) {
        *to = *from++;
    }
    for (uint32_t *to = bss_start; to != bss_end; to++) {
        *to = 0u;
    }
    console_exit(main());
}

static void fault(void)
{
    console_text("Processor fault\n");
    console_exit(EXIT_FAULT);
}

void systick(void) __attribute__((weak, alias("fault")));

/* Every fault escalates to HardFault, and SysTick is the only interrupt, so the table ends there. */
__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*reset)(void);
    void (*nmi)(void);
    void (*hard_fault)(void);
    void (*unused[11])(void);
    void (*systick)(void);
} vectors = {stack_top, reset, fault, fault, {0}, systick};
