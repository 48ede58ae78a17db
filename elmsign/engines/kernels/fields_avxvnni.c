#include "paths.h"
#if HAS_AVXVNNI
#define TARGET AVXVNNI
#define ENTRY(name) elmsign_##name##_avxvnni
#define BITS 256
#define PAIRS "%{vex%} vpdpwssd %3, %2, %0"
#include "fields_x86.h"
#endif
