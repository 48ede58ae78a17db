#include "paths.h"
#if HAS_VNNI
#include <immintrin.h>

#define TARGET VNNI
#define ENTRY(name) elmsign_##name##_vnni
enum { LANES = 16, ROWS = 8, PANELS = 3 };

/* In assembly, since GCC spills the sums when this is an intrinsic. */
#define ADD_PAIRS(sum, a, b) __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))
#define EVENS(a, b) \
    (ints) _mm512_permutex2var_epi32((__m512i)(a), (__m512i)ROUND(2 * counting(0)), (__m512i)(b))
#define MULTIPLY_ADD _mm512_fmadd_ps
#define MINIMUM _mm512_min_ps
#define MAXIMUM _mm512_max_ps
#define ROOT _mm512_sqrt_ps
#define ROUND (ints) _mm512_cvtps_epi32
#include "fields.h"
#endif
