/* Receptive fields, one picture at a time, so that it stays in the cache from pixels to features.
 * The NumPy code in features/ is the reference, and engines/fields.py is the caller.
 *
 * Each fields_<path>.c includes this, after it has defined:
 *   TARGET, ENTRY(name)    its attribute, and the names of the functions at the end of this file
 *   LANES, ROWS, PANELS    the floats in a vector, and the size of a tile of a product
 *   ADD_PAIRS(sum, a, b)   adds both 16-bit products of each 32-bit lane to `sum`
 *   EVENS(a, b)            every other lane of two vectors
 *   MULTIPLY_ADD, MINIMUM, MAXIMUM, ROOT, ROUND
 * A function returns false when it runs out of memory.
 */
#include "fields_vectors.h"

#include "fields_crop.h"
#include "fields_layer.h"

typedef struct {
    count length, side, channels; /* of the crop; of the view */
    const float *resize, *transposed; /* (side, length) and (length, padded(side)) */
    const Layer *layers;
    count depth, width, largest; /* layers; values in the last map; in the largest one */
    double gain, ceiling;
    double middle, unit; /* with a unit, the view is (pixel - middle) / unit */
} Bank;

/* How a picture becomes a crop. An aligner is a bank with its own `crop`, and a readout. */
typedef struct Cropping {
    count side, damaged;
    double margin;
    const struct Cropping *crop;
    const Bank *aligner;
    const float *beta; /* (WARP_COLUMNS, width + 1) */
    count moves;       /* a bit for each row of beta that is not all zeros */
} Cropping;

/* Turn each plane into centred logarithms. Returns the gain that gives them a deviation of 1. */
STEP float standardize(float *small, count channels, count side) {
    count wide = padded(side);
    floats squares = all(0);
    for (count c = 0; c < channels; c++) {
        floats sum = all(0);
        float *start = small + c * side * wide, *end = start + side * wide;
        for (float *row = start; row < end; row += wide)
            for (count j = 0; j < side; j += LANES)
                sum += first(FLOATS(row + j) = logarithm(4 + FLOATS(row + j)), side - j);
        float mean = total(sum) / (side * side);
        for (float *row = start; row < end; row += wide)
            for (count j = 0; j < side; j += LANES) {
                floats v = FLOATS(row + j) = first(FLOATS(row + j) - mean, side - j);
                squares = MULTIPLY_ADD(v, v, squares);
            }
    }
    return 1 / (sqrtf(total(squares) / (channels * side * side)) + 1e-3f);
}

/* (side, side, channels): the middle of the crop, as standardized logarithms or in a fixed unit. */
STEP bool view(const Bank *bank, const float *crop, float *maps) {
    count length = bank->length, side = bank->side, channels = bank->channels;
    count pitch = padded(length), plane = length * pitch, wide = padded(side);
    ROOM(float, grey, plane);
    ROOM(float, half, channels * side * pitch);
    ROOM(float, small, channels * side * wide);
    if (!grey || !half || !small) return false;
    if (channels == 1)
        for (count i = 0; i < plane; i++)
            grey[i] = (crop[i] + crop[plane + i] + crop[2 * plane + i]) * (1.0f / 3);
    Stack planes = {channels == 1 ? grey : (float *)crop, plane, pitch};
    Stack halves = {half, side * pitch, pitch};
    mix(bank->resize, side, length, length, planes, halves, channels, pitch);
    multiply_floats(half, channels * side, length, pitch, bank->transposed, wide, small);

    float middle = bank->unit ? bank->middle : 0;
    float gain = bank->unit ? 1 / bank->unit : standardize(small, channels, side);
    for (count c = 0; c < channels; c++)
        for (count y = 0; y < side; y++)
            for (count x = 0; x < side; x++)
                maps[(y * side + x) * channels + c] =
                    (small[(c * side + y) * wide + x] - middle) * gain;
    return true;
}

STEP bool apply_bank(const Bank *bank, const float *crop, float *out) {
    ROOM(float, maps, bank->largest);
    if (!maps || !view(bank, crop, maps)) return false;
    for (count i = 0; i < bank->depth; i++)
        if (!apply_layer(bank->layers + i, maps)) return false;
    float gain = bank->gain, ceiling = bank->ceiling;
    for (count i = 0; i < bank->width; i++) out[i] = LESSER(maps[i] * gain, ceiling);
    return true;
}

STEP bool aligned_crop(const Cropping *how, const Picture *picture, const double *box,
                       const float *given, float *out) {
    Warp warp = {0};
    if (how->aligner) {
        count width = how->aligner->width;
        ROOM(float, plain, 3 * how->crop->side * padded(how->crop->side));
        ROOM(float, features, width);
        if (!plain || !features) return false;
        if (!aligned_crop(how->crop, picture, box, warp, plain)) return false;
        if (!apply_bank(how->aligner, plain, features)) return false;
        for (int k = 0; k < WARP_COLUMNS; k++) {
            if (!(how->moves >> k & 1)) continue;
            const float *beta = how->beta + k * (width + 1);
            floats sum = all(0);
            count i = 0;
            for (; i + LANES <= width; i += LANES)
                sum = MULTIPLY_ADD(FLOATS(features + i), FLOATS(beta + i), sum);
            for (; i < width; i++) warp[k] -= features[i] * beta[i];
            warp[k] -= total(sum) + beta[width];
        }
    }
    for (int k = 0; k < WARP_COLUMNS; k++) warp[k] += given[k];
    return crop(picture, box, warp, how->side, how->margin, out) &&
           (!how->damaged || damage(given, how->side, out));
}

TARGET int ENTRY(crops)(count n, const Picture *pictures, const double *boxes, const Warp *warps,
                        const Cropping *how, float *out) {
    for (count i = 0; i < n; i++, out += 3 * how->side * padded(how->side))
        if (!aligned_crop(how, pictures + i, boxes + 4 * i, warps[i], out)) return 0;
    return 1;
}

TARGET int ENTRY(bank)(count n, const float *crops, const Bank *bank, float *out) {
    for (count i = 0; i < n; i++, crops += 3 * bank->length * padded(bank->length))
        if (!apply_bank(bank, crops, out + i * bank->width)) return 0;
    return 1;
}

/* The banks' features side by side: floats or, with a `top`, rounded to bytes from 0 to it. */
TARGET int ENTRY(features)(count n, const Picture *pictures, const double *boxes,
                           const Warp *warps, const Cropping *how, count joined,
                           const Bank *const *banks, count top, void *out) {
    count width = 0;
    for (count b = 0; b < joined; b++) width += banks[b]->width;
    ROOM(float, square, 3 * how->side * padded(how->side));
    ROOM(float, row, width);
    if (!square || !row) return 0;
    for (count i = 0; i < n; i++) {
        if (!aligned_crop(how, pictures + i, boxes + 4 * i, warps[i], square)) return 0;
        float *to = top ? row : (float *)out + i * width;
        for (count b = 0; b < joined; to += banks[b++]->width)
            if (!apply_bank(banks[b], square, to)) return 0;
        uint8_t *levels = (uint8_t *)out + i * width;
        if (top)
            for (count j = 0; j < width; j++) levels[j] = (int32_t)(row[j] * (float)top + 0.5f);
    }
    return 1;
}

#include "scenes.h"
