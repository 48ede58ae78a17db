#include "tiles.h"
#if HAS_AVX2
#include <immintrin.h>

/* Widening to 32 bits only once a RUN nearly halves the multiplications. */
AVX2 static void bytes(const word *left, const word *right, count steps, word *tile) {
    static const volatile __m256i ones = {0x0001000100010001, 0x0001000100010001,
                                          0x0001000100010001, 0x0001000100010001};
    const __m256i *s = (const __m256i *)right;
    EACH(i, 6) EACH(j, 2) ((__m256i *)(tile + i * WIDE))[j] = _mm256_setzero_si256();
    for (count run = 0; run < steps; run += RUN) {
        __m256i sum[6][2], pairs;
        EACH(i, 3) FETCH_AHEAD(left + 16 * i, steps);
        UNROLLED for (int step = 0; step < RUN; step++, s += 2) EACH(i, 6) {
            __m256i u = _mm256_set1_epi32(*left++);
            EACH(j, 2) {
                if (step == 0)
                    __asm__ volatile("vpmaddubsw %2, %1, %0" : "=x"(sum[i][j]) : "x"(u), "x"(s[j]));
                else
                    __asm__ volatile("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0"
                                     : "+x"(sum[i][j]), "=x"(pairs)
                                     : "x"(u), "x"(s[j]));
            }
        }
        __m256i one = ones; /* Read anew each time, as the steps above need all 16 registers. */
        EACH(i, 6) {
            volatile __m256i *total = (__m256i *)(tile + i * WIDE);
            EACH(j, 2) total[j] = _mm256_add_epi32(total[j], _mm256_madd_epi16(sum[i][j], one));
        }
    }
}

AVX2 PLAIN_TILE(shorts, 32, 2, "x", "vpmaddwd %3, %2, %1; vpaddd %1, %0, %0")
AVX2 THIN_PRODUCT(thin, 32, 2, _mm256_fnmadd_ps)

const tiles elmsign_tiles_avx2 = {6, 16, bytes, shorts, thin, 0};
#endif
