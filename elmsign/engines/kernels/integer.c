/* Exact products of 6-bit matrices, with AVX2 or AVX-512 VNNI.
 *
 * integer_products.py calls this through ctypes, and has the same steps in NumPy.
 *
 * A packed operand is a run of panels. A panel holds a few columns of a (depth, width) matrix, in
 * steps of four rows: the four bytes of one column lie together, as the multiply instructions take
 * them. Left operands are unsigned, 0..63, and right operands are signed, -32..31.
 */
#include "paths.h"
#if HAS_AVX2

#include <immintrin.h>
#include <string.h>

typedef int32_t lanes16 __attribute__((vector_size(64), may_alias));

enum {
    LEFT = 6,    /* columns in a left panel, and rows in a tile of the product */
    RIGHT = 16,  /* columns in a right panel */
    WIDE = 64,   /* columns in a VNNI tile; a right operand is padded to a multiple of this */
    RUN = 8,     /* steps whose sum fits in 16 bits: 8 * 2 * 63 * 32 < 2^15 */
    STRIP = 192, /* columns handled at a time, a multiple of LEFT and WIDE */
    TABLE = 4096 /* entries in an activation table */
};

#define MIN(a, b) ((a) < (b) ? (a) : (b))
/* A tile's sums stay in registers only if the loops over them are unrolled. */
#define UNROLLED _Pragma("GCC unroll 8")

/* The inner steps are assembly, since GCC spills the sums when they are intrinsics. The tests
 * define ADD_FOURS in plain C, to run the VNNI tile on any CPU. */
#ifdef ADD_FOURS
#undef VNNI
#define VNNI
#else
#define ADD_FOURS(sum, u, s) __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(u), "v"(s))
#endif
#define PAIRS(sum, u, s) __asm__ volatile("vpmaddubsw %2, %1, %0" : "=x"(sum) : "x"(u), "x"(s))
#define ADD_PAIRS(sum, u, s)                                       \
    do {                                                           \
        __m256i pairs;                                             \
        __asm__ volatile("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0" \
                         : "+x"(sum), "=x"(pairs)                  \
                         : "x"(u), "x"(s));                        \
    } while (0)

static inline int32_t four_bytes(const uint8_t *from) {
    int32_t word;
    memcpy(&word, from, 4);
    return word;
}

/* A 6 x 16 tile. Widening to 32 bits only once a RUN nearly halves the multiplications. */
AVX2 static void tile_avx2(const uint8_t *left, const uint8_t *right, count steps, int32_t *tile) {
    static const volatile __m256i ones = {0x0001000100010001, 0x0001000100010001,
                                          0x0001000100010001, 0x0001000100010001};
    const __m256i *s = (const __m256i *)right;
    for (int i = 0; i < LEFT; i++) memset(tile + i * WIDE, 0, RIGHT * sizeof *tile);
    for (count run = 0; run < steps; run += RUN) {
        __m256i sum[LEFT][2];
        UNROLLED for (int step = 0; step < RUN; step++, s += 2) {
            UNROLLED for (int i = 0; i < LEFT; i++, left += 4) {
                __m256i u = _mm256_set1_epi32(four_bytes(left));
                UNROLLED for (int j = 0; j < 2; j++) {
                    if (step == 0) PAIRS(sum[i][j], u, s[j]);
                    else ADD_PAIRS(sum[i][j], u, s[j]);
                }
            }
        }
        __m256i one = ones; /* Read anew each time, as the steps above need all 16 registers. */
        UNROLLED for (int i = 0; i < LEFT; i++) {
            volatile __m256i *total = (__m256i *)(tile + i * WIDE);
            UNROLLED for (int j = 0; j < 2; j++)
                total[j] = _mm256_add_epi32(total[j], _mm256_madd_epi16(sum[i][j], one));
        }
    }
}

/* A 6 x 64 tile, from four right panels. */
VNNI static void tile_vnni(const uint8_t *left, const uint8_t *right, count steps, int32_t *tile) {
    const lanes16 *s = (const lanes16 *)right;
    lanes16 sum[LEFT][4];
    UNROLLED for (int i = 0; i < LEFT; i++)
        UNROLLED for (int j = 0; j < 4; j++) sum[i][j] = (lanes16){0};
    for (count step = 0; step < steps; step++) {
        UNROLLED for (int i = 0; i < LEFT; i++, left += 4) {
            lanes16 u = (lanes16){0} + four_bytes(left);
            UNROLLED for (int j = 0; j < 4; j++) ADD_FOURS(sum[i][j], u, s[j * steps + step]);
        }
    }
    UNROLLED for (int i = 0; i < LEFT; i++)
        UNROLLED for (int j = 0; j < 4; j++) ((lanes16 *)tile)[i * 4 + j] = sum[i][j];
}

/* out (rows, columns) += left' right, for operands of a padded depth. With `lower`, what lies above
 * the diagonal is neither read nor written. */
AVX2 void elmsign_multiply(const uint8_t *left, const uint8_t *right, count depth, int32_t *out,
                           count stride, count rows, count columns, count lower, count vnni) {
    int32_t tile[LEFT * WIDE] __attribute__((aligned(64)));
    /* A block of the right operand stays in the L2 cache while the left one streams past. */
    count wide = vnni ? WIDE : RIGHT, block = vnni ? STRIP : STRIP / 2;
    for (count first = 0; first < columns; first += block)
        for (count row = 0; row < rows; row += LEFT) {
            count height = MIN(LEFT, rows - row), last = MIN(first + block, columns);
            if (lower) last = MIN(last, row + height);
            for (count column = first; column < last; column += wide) {
                int32_t *to = out + row * stride + column;
                count width = MIN(wide, last - column);
                for (count i = 0; i < height; i++) {
                    for (count j = 0; j < width; j += 16) __builtin_prefetch(to + i * stride + j);
                    __builtin_prefetch(to + i * stride + width - 1);
                }
                (vnni ? tile_vnni : tile_avx2)(left + row * depth, right + column * depth,
                                               depth / 4, tile);
                for (count i = 0; i < height; i++) {
                    count end = lower ? MIN(width, row + i + 1 - column) : width;
                    for (count j = 0; j < end; j++) to[i * stride + j] += tile[i * WIDE + j];
                }
            }
        }
}

/* Pack `levels` (depth, width) as a left operand, or less 32 as a right one. Padding is zero. */
AVX2 void elmsign_pack(const uint8_t *levels, count stride, count depth, count width,
                       uint8_t *restrict out, count padded_depth, count padded_width, count right) {
    for (count first = 0; first < padded_width; first += STRIP) {
        count columns = MIN(STRIP, width - first), padded = MIN(STRIP, padded_width - first);
        uint8_t centre = right ? 32 : 0, nothing[STRIP], step[STRIP][4] = {{0}};
        memset(nothing, centre, STRIP);
        for (count k = 0; k < padded_depth; k += 4) {
            const uint8_t *row[4];
            for (int i = 0; i < 4; i++)
                row[i] = k + i < depth ? levels + (k + i) * stride + first : nothing;
            for (count j = 0; j < columns; j++)
                UNROLLED for (int i = 0; i < 4; i++) step[j][i] = (uint8_t)(row[i][j] - centre);
            uint8_t *to = out + first * padded_depth;
            for (count j = 0; right && j < padded; j += RIGHT)
                memcpy(to + j * padded_depth + k * RIGHT, step[j], 4 * RIGHT);
            for (count j = 0; !right && j < padded; j += LEFT)
                memcpy(to + j * padded_depth + k * LEFT, step[j], 4 * LEFT);
        }
    }
}

/* out[i, j] = table[floor(t) mod TABLE], where t = sums[i, j] * scale[i] + low[i] * totals[j] +
 * bias[j] is held within -limit .. limit - 1. Build without fused multiply-adds, as NumPy has none. */
AVX2 void elmsign_activate(const int32_t *sums, count rows, count columns, const float *scale,
                           const float *low, const float *totals, const float *bias,
                           const uint8_t *table, count limit, uint8_t *restrict out, count stride) {
    const __m256 least = _mm256_set1_ps((float)-limit), most = _mm256_set1_ps((float)(limit - 1));
    float t[STRIP] = {0};
    int32_t index[STRIP];
    for (count i = 0; i < rows; i++)
        for (count first = 0; first < columns; first += STRIP) {
            count width = MIN(STRIP, columns - first);
            const int32_t *from = sums + i * columns + first;
            for (count j = 0; j < width; j++)
                t[j] = (float)from[j] * scale[i] + low[i] * totals[first + j] + bias[first + j];
            for (count j = 0; j < width; j += 8) {
                __m256 held = _mm256_min_ps(_mm256_max_ps(_mm256_loadu_ps(t + j), least), most);
                __m256i whole = _mm256_cvttps_epi32(_mm256_floor_ps(held));
                _mm256_storeu_si256((__m256i *)(index + j),
                                    _mm256_and_si256(whole, _mm256_set1_epi32(TABLE - 1)));
            }
            UNROLLED for (count j = 0; j < width; j++)
                out[i * stride + first + j] = table[index[j]];
        }
}

#endif
