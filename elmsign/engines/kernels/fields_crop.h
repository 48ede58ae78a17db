/* From a picture to a crop, as features/crops.py and features/damage.py do it.
 * A crop is (3, side, padded(side)) floats. */

/* The columns of a warp, as in features/jitter.py. */
enum {
    MIRROR, TURN, SCALE, ASPECT, SHEAR, SHIFT_X, SHIFT_Y, BLUR_X, BLUR_Y, EXPOSURE, STICKER, GLARE,
    SHADOW, BLOT_X, BLOT_Y, BLOT_TURN, BLOT_LENGTH, BLOT_WIDTH, WARP_COLUMNS
};
typedef float Warp[WARP_COLUMNS];

typedef struct {
    const uint8_t *pixels;
    count shape[2], strides[3];
} Picture;

/* One direction of a picture whose `length` shrinks to `size`. The crop needs `n` of the new
 * pixels from `start` on, and those come from `sources` old ones from `source` on. */
typedef struct {
    count length, size, start, n, source, sources;
} Axis;

/* The old pixels that new pixel i comes from. Returns its centre among them. */
INLINE double reach(Axis axis, count i, count *from, count *to) {
    double scale = (double)axis.length / axis.size, centre = (i + 0.5) * scale;
    *from = GREATER((count)(centre - 2 * scale + 0.5), 0);
    *to = LESSER((count)(centre + 2 * scale + 0.5), axis.length);
    return centre;
}

/* What samples need that lie within `radius` of `middle`. */
STEP Axis span(count length, count size, float middle, float radius) {
    Axis axis = {.length = length, .size = size};
    count unused, last = fmin(fmax(middle + radius + 2, 0), size - 1);
    axis.source = axis.start = fmin(fmax(middle - radius - 1, 0), last);
    axis.sources = axis.n = last + 1 - axis.start;
    if (size < length) {
        reach(axis, axis.start, &axis.source, &unused);
        reach(axis, last, &unused, &axis.sources);
        axis.sources -= axis.source;
    }
    return axis;
}

/* Pillow's bicubic filter, with its 22-bit weights, from (axis.sources, lines) pixels to
 * (axis.n, lines). A pixel is one word. */
STEP bool shrink(Axis axis, const int32_t *in, count lines, int32_t *out) {
    ROOM(double, weights, axis.sources);
    ROOM(int32_t, whole, axis.sources);
    if (!weights || !whole) return false;
    if (axis.size == axis.length) {
        memcpy(out, in, axis.n * lines * sizeof *in);
        return true;
    }
    double density = 1 / ((double)axis.length / axis.size);
    for (count i = 0, from, to; i < axis.n; i++) {
        double centre = reach(axis, axis.start + i, &from, &to), sum = 0;
        for (count k = 0; k < to - from; k++) {
            double x = fabs((from + k - centre + 0.5) * density);
            double inner = (1.5 * x - 2.5) * x * x + 1, outer = -0.5 * (((x - 5) * x + 8) * x - 4);
            sum += weights[k] = x < 1 ? inner : x < 2 ? outer : 0;
        }
        for (count k = 0; k < to - from; k++)
            whole[k] = weights[k] * ((1 << 22) / sum) + copysign(0.5, weights[k]);
        for (count line = 0; line < lines; line += LANES) {
            const int32_t *at = in + (from - axis.source) * lines + line;
            ints sums[3] = {{0}}, pixel = {0};
            for (count k = 0; k < to - from; k++, at += lines)
                UNROLLED for (int c = 0; c < 3; c++)
                    sums[c] += (INTS(at) >> 8 * c & 255) * whole[k];
            UNROLLED for (int c = 0; c < 3; c++)
                pixel |= TO(ints, clip(TO(floats, (sums[c] + (1 << 21)) >> 22), 0, 255)) << 8 * c;
            INTS(out + i * lines + line) = pixel;
        }
    }
    return true;
}

/* Copy pixels to words that lie `down` and `across` apart. */
STEP void read_pixels(const Picture *picture, Axis x, Axis y, int32_t *out, count down,
                      count across) {
    count step = picture->strides[1], channel = picture->strides[2];
    const uint8_t *corner = picture->pixels + y.source * picture->strides[0] + x.source * step;
    for (count row = 0; row < y.sources; row++) {
        const uint8_t *line = corner + row * picture->strides[0];
        count column = 0;
        /* A word's fourth byte is never used. All but the last pixel have one to read. */
        if (step == 3 && channel == 1)
            for (; column < x.sources - 1; column++)
                memcpy(out + row * down + column * across, line + 3 * column, 4);
        for (; column < x.sources; column++) {
            const uint8_t *at = line + column * step;
            out[row * down + column * across] = at[0] | at[channel] << 8 | at[2 * channel] << 16;
        }
    }
}

/* The (y.n, x.n) pixels that a crop needs of the shrunken picture. */
STEP bool window(const Picture *picture, Axis x, Axis y, int32_t *out) {
    if (x.size == x.length && y.size == y.length) {
        read_pixels(picture, x, y, out, x.n, 1);
        return true;
    }
    /* A vector holds one pixel each of several lines, so the first pass takes the transpose. */
    ROOM(int32_t, wide, x.sources * y.sources);
    ROOM(int32_t, narrow, x.n * y.sources);
    if (!wide || !narrow) return false;
    read_pixels(picture, x, y, wide, 1, y.sources);
    if (!shrink(x, wide, y.sources, narrow)) return false;
    for (count column = 0; column < x.n; column++)
        for (count row = 0; row < y.sources; row++)
            wide[row * x.n + column] = narrow[column * y.sources + row];
    return shrink(y, wide, x.n, out);
}

/* Positions as fractions of the side, from its middle. */
INLINE floats places(count i, count side) { return (counting(i) + 0.5f) * (1.0f / side) - 0.5f; }
INLINE float place(count i, count side) { return (i + 0.5f) * (1.0f / side) - 0.5f; }

/* `box` is the sign's left, top, right and bottom edge. */
STEP bool crop(const Picture *picture, const double *box, const float *warp, count side,
               double margin, float *out) {
    double lengths[2], steps[2];
    for (int i = 0; i < 2; i++) {
        lengths[i] = (1 + 2 * margin) * (box[i + 2] - box[i]);
        steps[i] = fmax(lengths[i] / side, 1);
    }
    /* In each direction, the sample at (u, v) lies at middle + u * by_u + v * by_v. */
    float cos = cosf(warp[TURN]), sin = sinf(warp[TURN]), middle[2];
    float u = (1 - 2 * warp[MIRROR]) * expf(warp[SCALE] + warp[ASPECT]);
    float v = expf(warp[SCALE] - warp[ASPECT]);
    float by_u[2] = {cos * u, sin * u}, by_v[2] = {(warp[SHEAR] - sin) * v, cos * v};
    Axis axes[2];
    for (int i = 0; i < 2; i++) {
        count length = picture->shape[1 - i], size = length;
        if (fmax(steps[0], steps[1]) > 1.25) size = fmax(rint(length / steps[i]), 1);
        double ratio = (double)size / length, extent = lengths[i] * ratio;
        double centre = (box[i] + box[i + 2]) / 2 * ratio - 0.5 + extent * warp[SHIFT_X + i];
        by_u[i] *= extent, by_v[i] *= extent;
        axes[i] = span(length, size, centre, (fabsf(by_u[i]) + fabsf(by_v[i])) / 2);
        middle[i] = centre - axes[i].start;
    }
    count width = axes[0].n, height = axes[1].n, pitch = padded(side);
    /* Past the last row or column a sample has no weight, so any value there will do. */
    ROOM(int32_t, pixels, width * (height + 1));
    ROOM(int32_t, corners, 5 * pitch);
    ROOM(float, shares, 2 * pitch);
    if (!pixels || !corners || !shares || width * (height + 1) > INT32_MAX) return false;
    if (!window(picture, axes[0], axes[1], pixels)) return false;

    int32_t *at = corners + 4 * pitch;
    for (count row = 0; row < side; row++) {
        for (count j = 0; j < pitch; j += LANES) {
            ints whole[2];
            UNROLLED for (int i = 0; i < 2; i++) {
                float start = place(row, side) * by_v[i] + middle[i];
                floats position = clip(places(j, side) * by_u[i] + start, 0, axes[i].n - 1);
                whole[i] = TO(ints, position);
                FLOATS(shares + i * pitch + j) = position - TO(floats, whole[i]);
            }
            INTS(at + j) = whole[1] * (int32_t)width + whole[0];
        }
        for (count j = 0; j < pitch; j++) {
            memcpy(corners + 2 * j, pixels + at[j], 8);
            memcpy(corners + 2 * (pitch + j), pixels + at[j] + width, 8);
        }
        for (count j = 0; j < pitch; j += LANES) {
            ints words[2][2];
            UNROLLED for (int i = 0; i < 2; i++) {
                const int32_t *pairs = corners + 2 * (i * pitch + j);
                words[i][0] = EVENS(INTS(pairs), INTS(pairs + LANES));
                words[i][1] = EVENS(INTS(pairs + 1), INTS(pairs + LANES + 1));
            }
            UNROLLED for (int c = 0; c < 3; c++) {
                floats line[2];
                UNROLLED for (int i = 0; i < 2; i++) {
                    floats left = TO(floats, words[i][0] >> 8 * c & 255);
                    floats right = TO(floats, words[i][1] >> 8 * c & 255);
                    line[i] = MULTIPLY_ADD(right - left, FLOATS(shares + j), left);
                }
                FLOATS(out + (c * side + row) * pitch + j) =
                    MULTIPLY_ADD(line[1] - line[0], FLOATS(shares + pitch + j), line[0]);
            }
        }
    }
    return true;
}

STEP float brightness(const float *crop, count side) {
    floats sum = all(0);
    for (count row = 0; row < 3 * side; row++)
        for (count j = 0; j < side; j += LANES)
            sum += first(FLOATS(crop + row * padded(side) + j), side - j);
    return total(sum) / (3 * side * side) + 1e-3f;
}

/* The STICKER, the SHADOW or the GLARE. Each makes a value v into v * gain + light. */
STEP void blot(int kind, const float *warp, count side, float *crop) {
    float cos = cosf(warp[BLOT_TURN]), sin = sinf(warp[BLOT_TURN]);
    float level = warp[kind] * brightness(crop, side);
    for (count row = 0; row < side; row++)
        for (count j = 0; j < side; j += LANES) {
            floats x = places(j, side) - warp[BLOT_X], y = all(place(row, side) - warp[BLOT_Y]);
            floats along = (cos * x + sin * y) / warp[BLOT_LENGTH];
            floats across = (cos * y - sin * x) / warp[BLOT_WIDTH];
            floats distance = along * along + across * across, gain = all(1), light = all(0);
            if (kind == STICKER) {
                floats cover = clip(3 - 3 * distance, 0, 1);
                gain -= cover, light = cover * level;
            }
            if (kind == SHADOW) gain = exponential(warp[SHADOW] * clip(2 * across, -0.5f, 0.5f));
            if (kind == GLARE) light = level * exponential(-clip(distance / 3, 0, 30));
            for (int c = 0; c < 3; c++) {
                float *at = crop + (c * side + row) * padded(side) + j;
                FLOATS(at) = clip(MULTIPLY_ADD(FLOATS(at), gain, light), 0, 255);
            }
        }
}

/* Row i of the weights is the bell around pixel i, divided by its own sum or, for the transpose,
 * by that of each column. */
STEP void bells(float sigma, count side, bool transposed, float *weights) {
    count pitch = padded(side);
    float bell[2 * pitch + PANEL], inverse[pitch];
    for (count j = 0; j < 2 * pitch + PANEL; j += LANES) {
        floats distance = counting(j - pitch) / (side * (sigma + 1e-6f));
        ints near = distance * distance < 36;
        FLOATS(bell + j) = (floats)((ints)exponential(-0.5f * distance * distance) & near);
    }
    for (count j = 0; j < pitch; j += LANES) {
        floats sum = all(1e-9f);
        for (count k = 0; k < side; k++) sum += FLOATS(bell + pitch + j - k);
        FLOATS(inverse + j) = 1 / sum;
    }
    for (count i = 0; i < side; i++)
        for (count j = 0; j < pitch; j++)
            weights[i * pitch + j] = bell[pitch + j - i] * inverse[transposed ? j : i];
}

STEP bool damage(const float *warp, count side, float *crop) {
    count pitch = padded(side), plane = side * pitch;
    if (warp[STICKER]) blot(STICKER, warp, side, crop);
    if (warp[SHADOW]) blot(SHADOW, warp, side, crop);
    if (warp[GLARE]) blot(GLARE, warp, side, crop);
    if (warp[BLUR_X]) {
        ROOM(float, weights, plane);
        ROOM(float, half, 3 * plane);
        if (!weights || !half) return false;
        bells(warp[BLUR_Y], side, false, weights);
        Stack sharp = {crop, plane, pitch}, blurred = {half, plane, pitch};
        mix(weights, side, side, pitch, sharp, blurred, 3, pitch);
        bells(warp[BLUR_X], side, true, weights);
        multiply_floats(half, 3 * side, side, pitch, weights, pitch, crop);
    }
    if (warp[EXPOSURE]) {
        float gain = warp[EXPOSURE] / brightness(crop, side);
        for (count i = 0; i < 3 * plane; i += LANES)
            FLOATS(crop + i) = TO(floats, ROUND(clip(FLOATS(crop + i) * gain + 6, 0, 255)));
    }
    return true;
}
