/* What the paths on x86 share. Each defines BITS, and PAIRS: the instructions that add the 16-bit
 * products of %2 and %3 to %0, and may use %1 on the way. */
#include <immintrin.h>

#if BITS == 512
enum { LANES = 16, ROWS = 8, PANELS = 3 };
#define IN "v"
#define X86(name) _mm512_##name
#define EVENS(a, b) \
    (ints) _mm512_permutex2var_epi32((__m512i)(a), (__m512i)ROUND(2 * counting(0)), (__m512i)(b))
#else
enum { LANES = 8, ROWS = 6, PANELS = 1 };
#define IN "x"
#define X86(name) _mm256_##name
#define EVENS(a, b) \
    (ints) _mm256_permute4x64_pd((__m256d)_mm256_shuffle_ps((__m256)(a), (__m256)(b), 0x88), 0xD8)
#endif

/* In assembly, since GCC spills the sums when these are intrinsics. */
#define ADD_PAIRS(sum, a, b)                                         \
    do {                                                             \
        ints spare;                                                  \
        __asm__(PAIRS : "+" IN(sum), "=&" IN(spare) : IN(a), IN(b)); \
    } while (0)
#define MULTIPLY_ADD X86(fmadd_ps)
#define MINIMUM X86(min_ps)
#define MAXIMUM X86(max_ps)
#define ROOT X86(sqrt_ps)
#define ROUND (ints) X86(cvtps_epi32)
#include "fields.h"
