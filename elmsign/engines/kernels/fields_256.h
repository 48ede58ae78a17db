/* What the two paths with 256-bit vectors share. */
#include <immintrin.h>

enum { LANES = 8, ROWS = 6, PANELS = 1 };

#define EVENS(a, b) \
    (ints) _mm256_permute4x64_pd((__m256d)_mm256_shuffle_ps((__m256)(a), (__m256)(b), 0x88), 0xD8)
#define MULTIPLY_ADD _mm256_fmadd_ps
#define MINIMUM _mm256_min_ps
#define MAXIMUM _mm256_max_ps
#define ROOT _mm256_sqrt_ps
#define ROUND (ints) _mm256_cvtps_epi32
#include "fields.h"
