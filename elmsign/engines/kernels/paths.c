/* The paths that this CPU runs, as the bits in native.py's table. */
#include "paths.h"

#if HAS_AVX2
#include <cpuid.h>

#define ALL(value, bits) (((value) & (bits)) == (bits))

/* The CPU is asked directly: __builtin_cpu_supports says no to everything in Zig's builds. */
int elmsign_paths(void) {
    enum { AVX_VNNI = 1 << 4, AVX512_VNNI = 1 << 11, SAVES_256 = 0x06, SAVES_512 = 0xE6 };
    unsigned a, b, c, d, saved;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !ALL(c, bit_FMA | bit_OSXSAVE)) return 0;
    /* Wide registers are of use only if the system saves them when it switches threads. */
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d)) return 0;
    if (!ALL(b, bit_AVX2) || !ALL(saved, SAVES_256)) return 0;
    unsigned wide = bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL;
    int avx512 = ALL(b, wide) && ALL(saved, SAVES_512), vnni = avx512 && ALL(c, AVX512_VNNI);
    int avxvnni = a > 0 && __get_cpuid_count(7, 1, &a, &b, &c, &d) && ALL(a, AVX_VNNI);
    return 1 | avxvnni << 1 | vnni << 2 | avx512 << 4;
}

int elmsign_is_amd(void) {
    unsigned a, b, c, d;
    return __get_cpuid(0, &a, &b, &c, &d) && b == signature_AMD_ebx;
}
#elif HAS_NEON && defined(__linux__)
#include <sys/auxv.h>

int elmsign_paths(void) { return getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? 8 : 0; }
#elif HAS_NEON
int elmsign_paths(void) { return 8; }
#endif
