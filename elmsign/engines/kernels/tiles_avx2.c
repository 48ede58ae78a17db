#include "tiles.h"
#if HAS_AVX2
#include <immintrin.h>

AVX2 WIDENING_TILE(bytes, 32, 2, "x")
AVX2 PLAIN_TILE(shorts, 32, 2, "x", "vpmaddwd %3, %2, %1; vpaddd %1, %0, %0")
AVX2 THIN_PRODUCT(thin, 32, 2, _mm256_fnmadd_ps)

const tiles elmsign_tiles_avx2 = {6, 16, bytes, shorts, thin, 0};
#endif
