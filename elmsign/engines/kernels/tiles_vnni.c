#include "tiles.h"
#if HAS_VNNI
#include <immintrin.h>

VNNI PLAIN_TILE(bytes, 64, 4, "v", "vpdpbusd %3, %2, %0")
VNNI PLAIN_TILE(shorts, 64, 4, "v", "vpdpwssd %3, %2, %0")
VNNI THIN_PRODUCT(thin, 64, 3, _mm512_fnmadd_ps)

const tiles elmsign_tiles_vnni = {6, 64, bytes, shorts, thin, 0};

/* Winograd's inner product takes two steps, x y and x' y', with one multiplication:
 *
 *     x y + x' y' = (x + y' + c)(x' + y) - (x + c) x' - (y' + c) y
 *
 * Each of the last two terms belongs to one operand, so `prepare` sums it once. For bytes, c = 32
 * keeps the first factor unsigned. Sums may wrap around on the way, and still end exact.
 *
 * It pays where two more pipes can add while two multiply, as on AMD's cores but not on Intel's. */
VNNI static void prepare(word *panel, count steps, int right, int shorts) {
    int width = right ? RIGHT : 6;
    __mmask16 all = (1 << width) - 1;
    __m512i sum = _mm512_setzero_si512(), c = _mm512_set1_epi8(32);
    for (count k = 0; k < steps; k += 2, panel += 2 * width) {
        __m512i even = _mm512_maskz_loadu_epi32(all, panel);
        __m512i odd = _mm512_maskz_loadu_epi32(all, panel + width);
        if (shorts) {
            sum = _mm512_dpwssd_epi32(sum, even, odd);
        } else if (right) {
            _mm512_storeu_si512(panel + width, odd = _mm512_add_epi8(odd, c));
            sum = _mm512_dpbusd_epi32(sum, odd, even);
        } else {
            sum = _mm512_dpbusd_epi32(sum, _mm512_add_epi8(even, c), odd);
        }
    }
    _mm512_mask_storeu_epi32(panel, all, _mm512_sub_epi32(_mm512_setzero_si512(), sum));
}

#define WINOGRAD_TILE(name, add, multiply)                                                         \
    static void name(const word *left, const word *right, count steps, word *tile) {               \
        const __m512i *y = (const __m512i *)right;                                                 \
        __m512i sum[6][3], a, b;                                                                   \
        EACH(i, 6) EACH(j, 3) sum[i][j] = _mm512_setzero_si512();                                  \
        for (count k = 0; k < steps; k += 2, y += 2, left += 12) EACH(i, 6) {                      \
            if (i == 0) FETCH_AHEAD(left, steps);                                                  \
            __m512i even = _mm512_set1_epi32(left[i]), odd = _mm512_set1_epi32(left[6 + i]);       \
            EACH(j, 3)                                                                             \
                __asm__ volatile(add " %3, %4, %1;" add " %5, %6, %2;" multiply " %2, %1, %0"      \
                                 : "+v"(sum[i][j]), "=&v"(a), "=&v"(b)                             \
                                 : "v"(even), "v"(y[j * (steps + 1) + 1]), "v"(odd),               \
                                   "v"(y[j * (steps + 1)]));                                       \
        }                                                                                          \
        EACH(i, 6) EACH(j, 3) {                                                                    \
            a = _mm512_add_epi32(_mm512_set1_epi32(left[i]), y[j * (steps + 1)]);                  \
            ((__m512i *)(tile + i * WIDE))[j] = _mm512_add_epi32(sum[i][j], a);                    \
        }                                                                                          \
    }

VNNI WINOGRAD_TILE(winograd_bytes, "vpaddb", "vpdpbusd")
VNNI WINOGRAD_TILE(winograd_shorts, "vpaddw", "vpdpwssd")

const tiles elmsign_tiles_winograd = {6, 48, winograd_bytes, winograd_shorts, thin, prepare};
#endif
