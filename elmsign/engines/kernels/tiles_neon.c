#include "tiles.h"
#if HAS_NEON
#include <arm_neon.h>

/* Left bytes are below 128, so the signed dot product takes them as they are. */
NEON static void bytes(const word *left, const word *right, count steps, word *tile) {
    int32x4_t sum[4][4];
    EACH(i, 4) EACH(j, 4) sum[i][j] = vdupq_n_s32(0);
    for (count k = 0; k < steps; k++, left += 4, right += RIGHT) {
        int8x16_t u = vld1q_s8((const int8_t *)left);
        EACH(j, 4) {
            int8x16_t s = vld1q_s8((const int8_t *)(right + 4 * j));
            sum[0][j] = vdotq_laneq_s32(sum[0][j], s, u, 0);
            sum[1][j] = vdotq_laneq_s32(sum[1][j], s, u, 1);
            sum[2][j] = vdotq_laneq_s32(sum[2][j], s, u, 2);
            sum[3][j] = vdotq_laneq_s32(sum[3][j], s, u, 3);
        }
    }
    EACH(i, 4) EACH(j, 4) vst1q_s32(tile + i * WIDE + 4 * j, sum[i][j]);
}

const tiles elmsign_tiles_neon = {4, 16, bytes, 0, 0, 0};
#endif
