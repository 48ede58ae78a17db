#include "paths.h"
#if HAS_VNNI
#define TARGET VNNI
#define ENTRY(name) elmsign_##name##_vnni
#define BITS 512
#define PAIRS "vpdpwssd %3, %2, %0"
#include "fields_x86.h"
#endif
