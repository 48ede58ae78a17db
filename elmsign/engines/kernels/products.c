/* Exact integer products, built from any set of tiles. tiles.h describes the packed operands, in
 * which a column takes `words` words. integer_products.py has the steps on bytes in NumPy too. */
#include "tiles.h"
#if HAS_AVX2 || HAS_NEON

#include <math.h>
#include <string.h>

enum {
    STRIP = 192, /* columns handled at a time, a multiple of every tile's sides */
    TABLE = 4096 /* entries in an activation table */
};

#if HAS_AVX2
#define SIMD AVX2
#else
#define SIMD
#endif
#define INLINE SIMD static inline __attribute__((always_inline))

/* Deal step k of `columns` columns to their panels. Constant sizes make the copies quick. */
INLINE void deal(const tiles *t, const void *step, count k, word *out, count words, count columns,
                 int right) {
    const word *from = step;
#define DEAL(n) \
    for (count j = 0; j < columns; j += n) memcpy(out + j * words + k * n, from + j, 4 * n)
    if (right) DEAL(RIGHT);
    else if (t->height == 4) DEAL(4);
    else DEAL(6);
}

static void prepare(const tiles *t, word *out, count words, count columns, int right, int shorts) {
    for (count j = 0; t->prepare && j < columns; j += right ? RIGHT : t->height)
        t->prepare(out + j * words, words - 1, right, shorts);
}

INLINE void prefetch(const void *out, count stride, count height, count width) {
    for (const word *row = out; height--; row += stride) {
        for (count j = 0; j < width; j += 16) __builtin_prefetch(row + j);
        __builtin_prefetch(row + width - 1);
    }
}

/* Pack `levels` (depth, width) as a left operand, or less 32 as a right one. Padding is zero. */
SIMD void elmsign_pack(const tiles *t, const uint8_t *levels, count stride, count depth,
                       count width, word *restrict out, count padded_width, count words,
                       count right) {
    for (count first = 0; first < padded_width; first += STRIP, out += STRIP * words) {
        count columns = LESSER(STRIP, width - first);
        count padded = LESSER(STRIP, padded_width - first);
        uint8_t centre = right ? 32 : 0, nothing[STRIP];
        _Alignas(64) uint8_t step[STRIP][4] = {{0}};
        memset(nothing, centre, STRIP);
        for (count k = 0; k < words - 1; k++) {
            const uint8_t *row[4];
            EACH(i, 4) row[i] = 4 * k + i < depth ? levels + (4 * k + i) * stride + first : nothing;
            if (4 * k + 20 <= depth)
                EACH(i, 4) EACH(j, 4) __builtin_prefetch(row[i] + 16 * stride + 63 * j);
            for (count j = 0; j < columns; j++) EACH(i, 4) step[j][i] = row[i][j] - centre;
            deal(t, step, k, out, words, padded, right);
        }
        prepare(t, out, words, padded, right, 0);
    }
}

/* out (rows, columns) += left' right, for bytes. With `lower`, what lies above the diagonal is
 * neither read nor written. */
SIMD void elmsign_multiply(const tiles *t, const word *left, const word *right, count words,
                           int32_t *restrict out, count stride, count rows, count columns,
                           count lower) {
    _Alignas(64) word tile[TALL * WIDE];
    /* A block of the right operand stays in the L2 cache while the left one streams past. */
    count block = t->width > RIGHT ? STRIP : STRIP / 2;
    for (count first = 0; first < columns; first += block)
        for (count row = 0; row < rows; row += t->height) {
            count height = LESSER(t->height, rows - row), last = LESSER(first + block, columns);
            if (lower) last = LESSER(last, row + height);
            for (count column = first; column < last; column += t->width) {
                int32_t *to = out + row * stride + column;
                count width = LESSER(t->width, last - column);
                prefetch(to, stride, height, width);
                t->bytes(left + row * words, right + column * words, words - 1, tile);
                for (count i = 0; i < height; i++) {
                    count end = lower ? LESSER(width, row + i + 1 - column) : width;
                    for (count j = 0; j < end; j++) to[i * stride + j] += tile[i * WIDE + j];
                }
            }
        }
}

/* Round up to STRIP columns of P (depth, width) to shorts times `scale`, and pack them as both
 * operands, STRIP wide. No column is longer than 46,000, so every product of two fits in int32. */
SIMD void elmsign_round(const tiles *t, const float *P, count stride, count depth, count width,
                        word *left, word *right, count words, float *restrict scale) {
    float squares[STRIP] = {0}, peak[STRIP] = {0}, gain[STRIP];
    _Alignas(64) int16_t step[STRIP][2] = {{0}};
    static const float nothing[STRIP];
    for (count k = 0; k < depth; k++)
        for (count j = 0; j < width; j++) {
            float square = P[k * stride + j] * P[k * stride + j];
            squares[j] += square;
            peak[j] = GREATER(peak[j], square);
        }
    for (count j = 0; j < width; j++) {
        scale[j] = GREATER(sqrtf(squares[j]) / 46000, sqrtf(peak[j]) / 16000) + 1e-18f;
        gain[j] = 1 / scale[j];
    }
    for (count k = 0; k < words - 1; k++) {
        const float *row[2];
        EACH(i, 2) row[i] = 2 * k + i < depth ? P + (2 * k + i) * stride : nothing;
        for (count j = 0; j < width; j++) EACH(i, 2) {
            /* Adding 1.5 * 2^23 leaves the nearest integer in the lowest bits. */
            union { float value; uint32_t bits; } sum = {row[i][j] * gain[j] + 0x1.8p23f};
            step[j][i] = (int16_t)sum.bits;
        }
        deal(t, step, k, left, words, STRIP, 0);
        deal(t, step, k, right, words, STRIP, 1);
    }
    prepare(t, left, words, STRIP, 0, 1);
    prepare(t, right, words, STRIP, 1, 1);
}

/* For the columns first..last of a rounded P, take P'P off the upper triangle of `out`. */
SIMD void elmsign_subtract(const tiles *t, const word *left, const word *right, count words,
                           const float *scale, float *restrict out, count stride, count first,
                           count last) {
    _Alignas(64) word tile[TALL * WIDE];
    for (count row = 0; row < last; row += t->height)
        for (count column = first; column < last; column += t->width) {
            count height = LESSER(t->height, last - row), width = LESSER(t->width, last - column);
            if (column + width <= row) continue;
            float *to = out + row * stride + column;
            prefetch(to, stride, height, width);
            t->shorts(left + row * words, right + column * words, words - 1, tile);
            for (count i = 0; i < height; i++)
                for (count j = GREATER(0, row + i - column); j < width; j++)
                    to[i * stride + j] -= tile[i * WIDE + j] * scale[row + i] * scale[column + j];
        }
}

void elmsign_thin(const tiles *t, const float *M, count down, count along, count rows, count depth,
                  const float *X, count columns, float *out) {
    t->thin(M, down, along, rows, depth, X, columns, out);
}

/* out[i, j] = table[floor(t) mod TABLE], where t = sums[i, j] * scale[i] + low[i] * totals[j] +
 * bias[j] is held within -limit .. limit - 1. Build without fused multiply-adds: NumPy has none. */
SIMD void elmsign_activate(const int32_t *sums, count rows, count columns, const float *scale,
                           const float *low, const float *totals, const float *bias,
                           const uint8_t *table, count limit, uint8_t *restrict out, count stride) {
    const float least = -limit, most = limit - 1;
    float t[STRIP];
    int32_t index[STRIP];
    for (count i = 0; i < rows; i++)
        for (count first = 0; first < columns; first += STRIP) {
            count width = LESSER(STRIP, columns - first);
            const int32_t *from = sums + i * columns + first;
            if (i + 4 < rows)
                EACH(j, 4) __builtin_prefetch(out + (i + 4) * stride + first + 63 * j);
            for (count j = 0; j < width; j++) {
                float z = (float)from[j] * scale[i] + low[i] * totals[first + j] + bias[first + j];
                z = GREATER(z, least);
                t[j] = LESSER(z, most);
            }
            for (count j = 0; j < width; j++)
                index[j] = ((int32_t)t[j] - (t[j] < (float)(int32_t)t[j])) & (TABLE - 1);
            UNROLLED for (count j = 0; j < width; j++)
                out[i * stride + first + j] = table[index[j]];
        }
}

#endif
