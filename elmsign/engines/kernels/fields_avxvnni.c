#include "paths.h"
#if HAS_AVXVNNI
#define TARGET AVXVNNI
#define ENTRY(name) elmsign_##name##_avxvnni

/* In assembly, since GCC spills the sums when this is an intrinsic. */
#define ADD_PAIRS(sum, a, b) __asm__("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b))
#include "fields_256.h"
#endif
