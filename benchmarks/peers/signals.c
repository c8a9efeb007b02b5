/* 17 features of each channel by CMSIS-DSP, into emlearn's forest. setup.inc gives the sizes.
 * With USE_FLOAT it takes the float functions, which are the faster ones on an FPU. */
#include <string.h>

#include "arm_math.h"
#include "setup.inc"

#define FEATURES_PER_CHANNEL 17
#define N_BANDS 8

#ifdef USE_FLOAT
typedef float32_t value_t;
#define DSP(name) arm_##name##_f32
static arm_rfft_fast_instance_f32 fft;
#else
typedef q15_t value_t;
#define DSP(name) arm_##name##_q15
static arm_rfft_instance_q15 fft;
#endif

static value_t samples[N_CHANNELS][WINDOW];
static unsigned count;
static int is_ready;

/* A tree needs only the order of the values, so any rising function serves as the logarithm. */
static int16_t level(uint32_t value)
{
    const int zeros = __builtin_clz(value | 1u);
    return (int16_t)(((31 - zeros) << 8) + ((value << zeros) >> 23));
}

static void band_levels(const value_t *x, value_t mean, value_t reach, int16_t *out)
{
    value_t centred[FFT_SIZE];
    value_t spectrum[2 * FFT_SIZE];
    DSP(offset)(x, (value_t)-mean, centred, WINDOW);
    memset(&centred[WINDOW], 0, (FFT_SIZE - WINDOW) * sizeof(value_t));
#ifdef USE_FLOAT
    (void)reach;
    arm_rfft_fast_f32(&fft, centred, spectrum, 0);
#else
    /* The q15 transform drops a bit in each stage, so a quiet window is scaled up first. */
    const int shift = __builtin_clz((uint32_t)reach | 1u) - 17;
    arm_shift_q15(centred, (int8_t)shift, centred, WINDOW);
    arm_rfft_q15(&fft, centred, spectrum);
#endif
    for (unsigned band = 0u; band < N_BANDS; band++) {
        const value_t *const bins = &spectrum[2u * edges[band]];
        const uint32_t size = 2u * (edges[band + 1u] - edges[band]);
#ifdef USE_FLOAT
        union { float32_t value; uint32_t bits; } energy;
        arm_power_f32(bins, size, &energy.value);
        out[band] = (int16_t)(energy.bits >> 16);
#else
        q63_t energy;
        arm_power_q15(bins, size, &energy);
        out[band] = (int16_t)(level((uint32_t)energy) - (shift << 9));
#endif
    }
}

static void channel_features(const value_t *x, int16_t *out)
{
    value_t values[FEATURES_PER_CHANNEL - N_BANDS];
    value_t changes[WINDOW - 1];
    DSP(std)(x, WINDOW, &values[1]);
    DSP(min_no_idx)(x, WINDOW, &values[2]);
    DSP(max_no_idx)(x, WINDOW, &values[3]);
    DSP(sub)(&x[1], x, changes, WINDOW - 1);
    DSP(abs)(changes, changes, WINDOW - 1);
    DSP(mean)(changes, WINDOW - 1, &values[4]);
    for (unsigned part = 0u; part < 4u; part++) {
        const unsigned first = part * WINDOW / 4u;
        DSP(mean)(&x[first], (part + 1u) * WINDOW / 4u - first, &values[5u + part]);
    }
    values[0] = (value_t)((values[5] + values[6] + values[7] + values[8]) / 4);
    for (unsigned i = 0u; i < FEATURES_PER_CHANNEL - N_BANDS; i++) {
        out[i] = (int16_t)values[i];
    }
    band_levels(x, values[0], (value_t)(values[3] - values[2]), &out[FEATURES_PER_CHANNEL - N_BANDS]);
}

__attribute__((noinline)) static int finish(int32_t *out)
{
    int16_t features[N_CHANNELS * FEATURES_PER_CHANNEL];
    if (!is_ready) {
        START_FFT;
        is_ready = 1;
    }
    for (unsigned channel = 0u; channel < N_CHANNELS; channel++) {
        channel_features(samples[channel], &features[channel * FEATURES_PER_CHANNEL]);
        memmove(samples[channel], &samples[channel][HOP], (WINDOW - HOP) * sizeof(value_t));
    }
    count = WINDOW - HOP;
#ifdef KEEP_FEATURES
    for (unsigned i = 0u; i < N_CHANNELS * FEATURES_PER_CHANNEL; i++) {
        out[i] = features[i];
    }
    return 0;
#else
    (void)out;
    return forest_predict(features, N_CHANNELS * FEATURES_PER_CHANNEL);
#endif
}

/* Takes a sample within 15 bits, and returns a class or -1. */
int push(const int32_t *sample, int32_t *out);
int push(const int32_t *sample, int32_t *out)
{
    for (unsigned channel = 0u; channel < N_CHANNELS; channel++) {
        samples[channel][count] = (value_t)sample[channel];
    }
    return (++count == WINDOW) ? finish(out) : -1;
}
