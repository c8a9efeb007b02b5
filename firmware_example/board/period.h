/* SysTick as the pace of a control loop, and as a stopwatch within one period. */
#ifndef PERIOD_H
#define PERIOD_H

#include <stdbool.h>
#include <stdint.h>

#define PERIOD_MOST_TICKS (UINT32_C(1) << 24)

/* The handler of the period's interrupt, for a program that defines it and unmasks interrupts. */
void systick(void);

/* A tick is one cycle of the core's clock. It masks interrupts. */
void period_start(uint32_t ticks);

/* Ticks since this period began. */
uint32_t period_elapsed(void);

/* Sleeps until the next period. Returns false if that had already begun: a missed deadline. */
bool period_wait(void);

#endif
