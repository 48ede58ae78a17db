/* The instruction sets. Each function of a path bears its attribute, so that one library serves
 * every CPU. A path's code stands in the files *_<path>.c, under `#if HAS_...`, and setup.py leaves
 * them all out if the compiler refuses one. native.py has the table of paths. */
#pragma once
#include <stdint.h>

typedef int64_t count; /* Python passes every integer as this. */

#ifdef __x86_64__
#define HAS_AVX2 1
#define HAS_AVX512 1
#define HAS_AVXVNNI 1
#define HAS_VNNI 1
#define AVX2 __attribute__((target("avx2,fma")))
#define AVX512 __attribute__((target("avx2,fma,avx512f,avx512bw,avx512dq,avx512vl")))
#define AVXVNNI __attribute__((target("avx2,fma,avxvnni")))
#define VNNI __attribute__((target("avx2,fma,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")))
#elif defined(__aarch64__) && (defined(__linux__) || defined(__APPLE__))
#define HAS_NEON 1
#ifdef __ARM_FEATURE_DOTPROD
#define NEON
#elif defined(__clang__)
#define NEON __attribute__((target("dotprod")))
#else
#define NEON __attribute__((target("arch=armv8.2-a+dotprod")))
#endif
#endif

#define UNROLLED _Pragma("GCC unroll 16")
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
