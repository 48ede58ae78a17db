/* Tiles: the innermost loops of the exact integer products, one set for each instruction set.
 *
 * A packed operand is a run of panels. A panel holds a few columns of a (depth, width) matrix, in
 * steps of one word a column. A word is four bytes or two shorts from successive rows, as the
 * multiply instructions take them. After a multiple of RUN steps comes a spare one, for `prepare`.
 *
 * Left bytes are 0..63 and right ones -32..31. Shorts lie within +-2^14.
 */
#pragma once
#include "paths.h"

enum {
    RIGHT = 16, /* columns in a right panel */
    WIDE = 64,  /* columns in the widest tile */
    TALL = 6,   /* rows in the tallest tile */
    RUN = 8,    /* steps of bytes whose sum fits in 16 bits: 8 * 2 * 63 * 32 < 2^15 */
};

typedef int32_t word __attribute__((may_alias));

/* Write one left panel times `width` right columns to `tile`, whose rows are WIDE apart. */
typedef void tile_function(const word *left, const word *right, count steps, word *tile);

/* out (rows, columns) -= M (rows, depth) X (depth, columns). M has any strides; the others are
 * aligned to 64 bytes, with a multiple of 48 columns. BLAS would first copy M, which takes as long
 * as so thin a product itself. */
typedef void thin_function(const float *M, count down, count along, count rows, count depth,
                           const float *X, count columns, float *out);

typedef struct {
    count height, width; /* of a tile; a left panel has `height` columns */
    tile_function *bytes;
    tile_function *shorts; /* null where floats are as fast, and then `thin` is too */
    thin_function *thin;
    void (*prepare)(word *panel, count steps, int right, int shorts); /* may be null */
} tiles;

/* A tile's sums stay in registers only if the loops over them are unrolled. For the same reason,
 * the steps on x86 are assembly: GCC spills the sums when they are intrinsics. */
#define EACH(i, n) UNROLLED for (int i = 0; i < (n); i++)

/* The next left panel comes from memory, so it is fetched while this one is at work. */
#define FETCH_AHEAD(left, steps) __builtin_prefetch(left + 6 * steps, 0, 2)

/* Vector j of a step of the right operand. At 64 bytes, each lies in a panel of its own. */
#define RIGHT_VECTOR(j) \
    *(const vector *)(right + j * (sizeof(vector) == 64 ? RIGHT * (steps + 1) : 8))

/* The plain tile of 6 rows and `across` vectors, kept `in` a class of registers. `step` adds the
 * products of %2 and %3 to %0, and may use %1 on the way. */
#define PLAIN_TILE(name, bytes, across, in, step)                                                  \
    static void name(const word *left, const word *right, count steps, word *tile) {               \
        typedef int32_t vector __attribute__((vector_size(bytes), may_alias));                     \
        vector sum[6][across], s[across], spare;                                                   \
        EACH(i, 6) EACH(j, across) sum[i][j] = (vector){0};                                        \
        for (count k = 0; k < steps; k++, right += RIGHT) {                                        \
            FETCH_AHEAD(left, steps);                                                              \
            EACH(j, across) s[j] = RIGHT_VECTOR(j);                                                \
            EACH(i, 6) {                                                                           \
                vector u = (vector){0} + *left++;                                                  \
                EACH(j, across)                                                                    \
                    __asm__ volatile(step : "+" in(sum[i][j]), "=" in(spare) : in(u), in(s[j]));   \
            }                                                                                      \
        }                                                                                          \
        EACH(i, 6) EACH(j, across) ((vector *)(tile + i * WIDE))[j] = sum[i][j];                   \
    }

/* The tile of bytes without VNNI. Widening its sums to 32 bits only once a RUN nearly halves the
 * multiplications. */
#define WIDENING_TILE(name, bytes, across, in)                                                     \
    static void name(const word *left, const word *right, count steps, word *tile) {               \
        typedef int32_t vector __attribute__((vector_size(bytes), may_alias));                     \
        static const volatile word ones = 0x00010001;                                              \
        EACH(i, 6) EACH(j, across) ((vector *)(tile + i * WIDE))[j] = (vector){0};                 \
        for (count run = 0; run < steps; run += RUN) {                                             \
            vector sum[6][across], s[across], pairs;                                               \
            EACH(i, 3) FETCH_AHEAD(left + 16 * i, steps);                                          \
            EACH(step, RUN) {                                                                      \
                EACH(j, across) s[j] = RIGHT_VECTOR(j);                                            \
                right += RIGHT;                                                                    \
                EACH(i, 6) {                                                                       \
                    vector u = (vector){0} + *left++;                                              \
                    EACH(j, across) {                                                              \
                        if (step == 0)                                                             \
                            __asm__ volatile("vpmaddubsw %2, %1, %0"                               \
                                             : "=" in(sum[i][j]) : in(u), in(s[j]));               \
                        else                                                                       \
                            __asm__ volatile("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0"            \
                                             : "+" in(sum[i][j]), "=" in(pairs) : in(u), in(s[j]));\
                    }                                                                              \
                }                                                                                  \
            }                                                                                      \
            vector one = (vector){0} + ones; /* Read anew, as AVX2 has no register to spare. */    \
            EACH(i, 6) EACH(j, across) {                                                           \
                __asm__ volatile("vpmaddwd %1, %0, %0" : "+" in(sum[i][j]) : in(one));             \
                ((volatile vector *)(tile + i * WIDE))[j] += sum[i][j];                            \
            }                                                                                      \
        }                                                                                          \
    }

#define THIN_PRODUCT(name, bytes, across, subtract_product)                                        \
    static void name(const float *M, count down, count along, count rows, count depth,             \
                     const float *X, count columns, float *out) {                                  \
        typedef float vector __attribute__((vector_size(bytes)));                                  \
        for (count row = 0; row < rows; row += 6)                                                  \
            for (count column = 0; column < columns; column += across * bytes / 4) {               \
                count at[6]; /* Past the end, the last row is done again. */                       \
                vector sum[6][across];                                                             \
                EACH(i, 6) at[i] = row + i < rows ? row + i : rows - 1;                            \
                EACH(i, 6) EACH(j, across) sum[i][j] = (vector){0};                                \
                const float *m = M, *x = X + column;                                               \
                for (count k = 0; k < depth; k++, m += along, x += columns) {                      \
                    __builtin_prefetch(m + (row + 24 + k % 8) * down, 0, 2);                       \
                    EACH(i, 6) {                                                                   \
                        vector factor = m[at[i] * down] - (vector){0};                             \
                        EACH(j, across)                                                            \
                            sum[i][j] = subtract_product(factor, ((vector *)x)[j], sum[i][j]);     \
                    }                                                                              \
                }                                                                                  \
                EACH(i, 6) if (row + i < rows)                                                     \
                    EACH(j, across) ((vector *)(out + at[i] * columns + column))[j] += sum[i][j];  \
            }                                                                                      \
    }
