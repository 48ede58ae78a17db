#include "paths.h"
#if HAS_AVX2
#define TARGET AVX2
#define ENTRY(name) elmsign_##name##_avx2

/* In assembly, since GCC spills the sums when these are intrinsics. */
#define ADD_PAIRS(sum, a, b)                              \
    do {                                                  \
        ints products;                                    \
        __asm__("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"  \
                : "+x"(sum), "=&x"(products)              \
                : "x"(a), "x"(b));                        \
    } while (0)
#include "fields_256.h"
#endif
