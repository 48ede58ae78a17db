#include "tiles.h"
#if HAS_AVX512
#include <immintrin.h>

AVX512 WIDENING_TILE(bytes, 64, 4, "v")
AVX512 PLAIN_TILE(shorts, 64, 4, "v", "vpmaddwd %3, %2, %1; vpaddd %1, %0, %0")
AVX512 THIN_PRODUCT(thin, 64, 3, _mm512_fnmadd_ps)

const tiles elmsign_tiles_avx512 = {6, 64, bytes, shorts, thin, 0};
#endif
