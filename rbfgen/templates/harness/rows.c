/* A loop for rbfgen.compile, so that Python makes one call to classify all the rows. */
#include <stddef.h>
#include <stdint.h>

void harness_each_row(int (*classify)(const void *), const uint32_t *inputs, size_t n_inputs,
                      int *classes, size_t n_rows);

void harness_each_row(int (*classify)(const void *), const uint32_t *inputs, size_t n_inputs,
                      int *classes, size_t n_rows)
{
    for (size_t row = 0; row < n_rows; row++) {
        classes[row] = classify(inputs + row * n_inputs);
    }
}
