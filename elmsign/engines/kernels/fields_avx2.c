#include "paths.h"
#if HAS_AVX2
#define TARGET AVX2
#define ENTRY(name) elmsign_##name##_avx2
#define BITS 256
#define PAIRS "vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
#include "fields_x86.h"
#endif
