#include "paths.h"
#if HAS_AVX512
#define TARGET AVX512
#define ENTRY(name) elmsign_##name##_avx512
#define BITS 512
#define PAIRS "vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
#include "fields_x86.h"
#endif
