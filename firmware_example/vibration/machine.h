/* A simulated fan, as its accelerometer sees it at 1 kHz. It needs no floating point. */
#ifndef MACHINE_H
#define MACHINE_H

#include <stdint.h>

typedef struct {
    int32_t wobble; /* the amplitudes, in mg: at the shaft's 41 Hz, */
    int32_t blades; /* at seven times that, */
    int32_t knock;  /* and of the ringing each time that a ball meets a flaw in the bearing */
} machine_t;

/* The next sample, in mg. */
int32_t machine_sample(const machine_t *machine);

#endif
