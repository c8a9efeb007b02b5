/* An isolation forest in integers, on 16-bit features. forest.inc gives its nodes in preorder, so
 * that a left child follows its parent. A leaf has no right child, and its value is a path length. */
#include <stdint.h>

typedef struct {
    uint16_t value;
    uint8_t feature;
    uint8_t to_right;
} node_t;

#include "forest.inc"

int detect(const int32_t *input, int32_t *length);
int detect(const int32_t *input, int32_t *length)
{
    int32_t total = 0;
    for (unsigned tree = 0u; tree < sizeof roots / sizeof roots[0]; tree++) {
        const node_t *node = &nodes[roots[tree]];
        while (node->to_right != 0u) {
            node += (input[node->feature] <= node->value) ? 1u : node->to_right;
        }
        total += node->value;
    }
    *length = total;
    return total < LEAST_NORMAL_LENGTH;
}
