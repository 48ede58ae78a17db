#include "paths.h"
#if HAS_NEON
#include <arm_neon.h>

#define TARGET /* The 16-bit products need no extension. */
#define ENTRY(name) elmsign_##name##_neon
enum { LANES = 4, ROWS = 5, PANELS = 1 };

/* `a` is one pair in every lane. The compiler parts each `b` once for all rows of a tile. */
static inline int32x4_t add_pairs(int32x4_t sum, int16x8_t a, int16x8_t b) {
    sum = vmlal_laneq_s16(sum, vget_low_s16(vuzp1q_s16(b, b)), a, 0);
    return vmlal_laneq_s16(sum, vget_low_s16(vuzp2q_s16(b, b)), a, 1);
}
#define ADD_PAIRS(sum, a, b) sum = add_pairs(sum, (int16x8_t)(a), (int16x8_t)(b))
#define EVENS vuzp1q_s32
#define MULTIPLY_ADD(a, b, c) vfmaq_f32(c, a, b)
#define MINIMUM vminnmq_f32
#define MAXIMUM vmaxnmq_f32
#define ROOT vsqrtq_f32
#define ROUND vcvtnq_s32_f32
#include "fields.h"
#endif
