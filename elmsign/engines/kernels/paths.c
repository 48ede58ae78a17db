#include "paths.h"
#if HAS_AVX2
#include <cpuid.h>
#elif HAS_NEON && defined(__linux__)
#include <sys/auxv.h>
#endif

/* The paths that were built and that this CPU runs, as the bits in native.py's table. */
int elmsign_paths(void) {
#if HAS_AVX2
#define CPU __builtin_cpu_supports
    unsigned a = 0, b, c, d;
    if (!CPU("avx2") || !CPU("fma")) return 0;
    __get_cpuid_count(7, 1, &a, &b, &c, &d);
    int vnni = CPU("avx512bw") && CPU("avx512dq") && CPU("avx512vl") && CPU("avx512vnni");
    return 1 | (HAS_AVXVNNI && a & 1 << 4 ? 2 : 0) | (vnni ? 4 : 0);
#elif HAS_NEON && defined(__linux__)
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? 8 : 0;
#elif HAS_NEON
    return 8;
#else
    return 0;
#endif
}
