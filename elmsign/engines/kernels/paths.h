/* The instruction sets. A path's code stands under `#if HAS_...`, and each of its functions bears
 * its attribute, so that one library serves every CPU. native.py has the table of paths. */
#pragma once
#include <stdint.h>

typedef int64_t count; /* Python passes every integer as this. */

#ifdef __x86_64__
#define HAS_AVX2 1
#define HAS_VNNI 1
#if __has_include(<avxvnniintrin.h>)
#define HAS_AVXVNNI 1
#else
#define HAS_AVXVNNI 0
#endif
#define AVX2 __attribute__((target("avx2,fma")))
#define AVXVNNI __attribute__((target("avx2,fma,avxvnni")))
#define VNNI __attribute__((target("avx2,fma,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")))
#elif defined(__ARM_FEATURE_DOTPROD) && defined(__aarch64__)
#define HAS_NEON 1
#define NEON
#elif defined(__aarch64__) && defined(__linux__) && !defined(__clang__)
#define HAS_NEON 1
#define NEON __attribute__((target("arch=armv8.2-a+dotprod")))
#endif
