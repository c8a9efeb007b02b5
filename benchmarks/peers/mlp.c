/* A one-layer ReLU network in 16-bit weights, with its inner loops unrolled. Like rbfgen's C, it
   refuses an input that is out of range, and gives a classifier's class. */
#include <stdint.h>
#include "model.inc"

int rival(const int32_t *input, int32_t *output)
{
    int32_t x[N_INPUTS], hidden[N_HIDDEN];
    const int16_t *weight = weights;
    int result = 0;

    for (int i = 0; i < N_INPUTS; i++) {
        x[i] = input[used[i]];
        if ((uint32_t)(x[i] + INPUT_LIMIT) > 2u * INPUT_LIMIT)
            return -2;
    }
#pragma GCC unroll 1
    for (int h = 0; h < N_HIDDEN; h++) {
        int32_t sum = hidden_bias[h];
#pragma GCC unroll 64
        for (int i = 0; i < N_INPUTS; i++)
            sum += weight[i] * x[i];
        weight += N_INPUTS;
        hidden[h] = sum > 0 ? sum >> HIDDEN_SHIFT : 0;
    }
#pragma GCC unroll 1
    for (int k = 0; k < N_OUTPUTS; k++) {
        int32_t sum = output_bias[k];
#pragma GCC unroll OUTPUT_UNROLL
        for (int h = 0; h < N_HIDDEN; h++)
            sum += weight[h] * hidden[h];
        weight += N_HIDDEN;
        output[k] = sum;
        if (CLASSIFY && (N_OUTPUTS == 1 ? sum > 0 : sum > output[result]))
            result = N_OUTPUTS == 1 ? 1 : k;
    }
    return result;
}
