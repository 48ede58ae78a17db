/* Vectors of LANES values, and the few routines on them that crops and layers share. */
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { PANEL = 16 }; /* Rows of floats are padded to a multiple of this, on every path. */

#define STEP static TARGET
#define INLINE static inline TARGET __attribute__((always_inline))

typedef float floats __attribute__((vector_size(4 * LANES)));
typedef int32_t ints __attribute__((vector_size(4 * LANES)));
typedef int16_t shorts __attribute__((vector_size(2 * LANES)));

/* The vector at a place in memory, which need not be aligned. */
#define ANYWHERE(type) typedef type type##_anywhere __attribute__((aligned(1), may_alias))
ANYWHERE(floats);
ANYWHERE(ints);
ANYWHERE(shorts);
#define FLOATS(place) (*(floats_anywhere *)(place))
#define INTS(place) (*(ints_anywhere *)(place))
#define SHORTS(place) (*(shorts_anywhere *)(place))

/* A vector's values in another type. */
#if __clang__ || __GNUC__ >= 9
#define TO(type, v) __builtin_convertvector(v, type)
#else
#define TO(type, v)                                           \
    ({                                                        \
        __auto_type before = (v);                             \
        type after;                                           \
        for (int i = 0; i < LANES; i++) after[i] = before[i]; \
        after;                                                \
    })
#endif

/* `n` items that are freed at the end of the block, or NULL. A vector may overrun their end.
 * Aligning them here is several times as quick as posix_memalign. */
static inline void *reserve(count bytes) {
    uint8_t *block = malloc(bytes + 128);
    if (!block) return NULL;
    uint8_t shift = 64 - (uintptr_t)block % 64;
    block[shift - 1] = shift;
    return block + shift;
}
static inline void release(void *name) {
    uint8_t *room;
    memcpy(&room, name, sizeof room);
    if (room) free(room - room[-1]);
}
#define ROOM(type, name, n) \
    __attribute__((cleanup(release))) type *name = reserve((n) * sizeof(type))

INLINE count padded(count n) { return (n + PANEL - 1) / PANEL * PANEL; }
INLINE floats all(float x) { return x - (floats){0}; }

/* from, from + 1, and so on. */
INLINE floats counting(count from) {
    static const float steps[PANEL] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return FLOATS(steps) + (float)from;
}

/* The first n values, and zeros. */
INLINE floats first(floats v, count n) { return (floats)((ints)v & (counting(0) < (float)n)); }

/* A NaN becomes `low`. */
INLINE floats clip(floats v, float low, float high) {
    return MINIMUM(MAXIMUM(v, all(low)), all(high));
}

INLINE float total(floats v) {
    typedef float four __attribute__((vector_size(16)));
    four parts[LANES / 4], sum;
    memcpy(parts, &v, sizeof v);
    sum = parts[0];
    UNROLLED for (int i = 1; i < LANES / 4; i++) sum += parts[i];
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

/* 2^k times Taylor's series for the rest. */
INLINE floats exponential(floats x) {
    x = clip(x, -80, 80);
    ints k = ROUND(x * (float)M_LOG2E);
    floats rest = x - TO(floats, k) * (float)M_LN2, sum = all(1);
    UNROLLED for (int i = 6; i > 0; i--) sum = MULTIPLY_ADD(sum, rest * (1.0f / i), all(1));
    return sum * (floats)((k + 127) << 23);
}

/* For x = 2^k m with m near 1, log m = 2 artanh((m - 1) / (m + 1)). */
INLINE floats logarithm(floats x) {
    ints k = ((ints)x - (ints)all((float)M_SQRT1_2)) >> 23;
    floats m = (floats)((ints)x - k * (1 << 23)), t = (m - 1) / (m + 1), sum = all(0);
    UNROLLED for (int i = 7; i > 0; i -= 2) sum = MULTIPLY_ADD(sum, t * t, all(2.0f / i));
    return MULTIPLY_ADD(TO(floats, k), all((float)M_LN2), sum * t);
}

/* A stack of matrices: item (layer, row, column) is at[layer * layers + row * rows + column]. */
typedef struct {
    float *at;
    count layers, rows;
} Stack;

/* to = weights @ from, for each of `layers` matrices (depth, columns). The weights are
 * (rows, depth) with a stride of `pitch`, and their zeros outside a diagonal band cost nothing. */
STEP void mix(const float *weights, count rows, count depth, count pitch, Stack from, Stack to,
              count layers, count columns) {
    enum { TALL = 3, AT_ONCE = LANES == 16 ? 7 : 4 };
    /* Past the last row or layer, that one is done again. */
    count groups = (rows + TALL - 1) / TALL, starts[groups], ends[groups];
    for (count group = 0; group < groups; group++) {
        const float *top = weights + group * TALL * pitch;
        const float *bottom = weights + LESSER(group * TALL + TALL - 1, rows - 1) * pitch;
        for (starts[group] = 0; starts[group] < depth && !top[starts[group]];) starts[group]++;
        for (ends[group] = depth; ends[group] && !bottom[ends[group] - 1];) ends[group]--;
    }
    for (count layer = 0, column = 0; layer < layers;) {
        float *in[AT_ONCE], *out[AT_ONCE];
        UNROLLED for (int j = 0; j < AT_ONCE; j++) {
            in[j] = from.at + LESSER(layer, layers - 1) * from.layers + column;
            out[j] = to.at + LESSER(layer, layers - 1) * to.layers + column;
            if ((column += LANES) >= columns) column = 0, layer++;
        }
        for (count group = 0; group < groups; group++) {
            count row[TALL];
            floats sum[TALL][AT_ONCE];
            UNROLLED for (int i = 0; i < TALL; i++) {
                row[i] = LESSER(group * TALL + i, rows - 1);
                UNROLLED for (int j = 0; j < AT_ONCE; j++) sum[i][j] = all(0);
            }
            for (count k = starts[group]; k < ends[group]; k++)
                UNROLLED for (int j = 0; j < AT_ONCE; j++) {
                    floats v = FLOATS(in[j] + k * from.rows);
                    UNROLLED for (int i = 0; i < TALL; i++)
                        sum[i][j] = MULTIPLY_ADD(all(weights[row[i] * pitch + k]), v, sum[i][j]);
                }
            UNROLLED for (int i = 0; i < TALL; i++)
                UNROLLED for (int j = 0; j < AT_ONCE; j++)
                    FLOATS(out[j] + row[i] * to.rows) = sum[i][j];
        }
    }
}

/* out = left @ right. `left` is (rows, depth) with a stride of `pitch`. `columns` is padded. */
STEP void multiply_floats(const float *left, count rows, count depth, count pitch,
                          const float *right, count columns, float *out) {
    enum { AT_ONCE = 8 };
    for (count row = 0; row < rows; row += AT_ONCE)
        for (count j = 0; j < columns; j += LANES) {
            floats sum[AT_ONCE] = {{0}};
            for (count k = 0; k < depth; k++)
                UNROLLED for (int i = 0; i < AT_ONCE; i++)
                    sum[i] = MULTIPLY_ADD(all(left[LESSER(row + i, rows - 1) * pitch + k]),
                                          FLOATS(right + k * columns + j), sum[i]);
            UNROLLED for (int i = 0; i < AT_ONCE; i++)
                FLOATS(out + LESSER(row + i, rows - 1) * columns + j) = sum[i];
        }
}
