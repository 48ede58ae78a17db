#include "tiles.h"
#if HAS_AVXVNNI
#include <immintrin.h>

/* Without {vex}, the assembler takes these for the AVX-512 instructions of the same names. */
AVXVNNI PLAIN_TILE(bytes, 32, 2, "x", "%{vex%} vpdpbusd %3, %2, %0")
AVXVNNI PLAIN_TILE(shorts, 32, 2, "x", "%{vex%} vpdpwssd %3, %2, %0")
AVXVNNI THIN_PRODUCT(thin, 32, 2, _mm256_fnmadd_ps)

const tiles elmsign_tiles_avxvnni = {6, 16, bytes, shorts, thin, 0};
#endif
