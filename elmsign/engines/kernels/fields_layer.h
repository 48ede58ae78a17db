/* A layer of receptive fields, as features/fields.py does it, with products of 16-bit integers.
 *
 * Each operand is scaled so that none of its vectors is longer than LONGEST. By Cauchy-Schwarz a
 * product then fits in 32 bits.
 */

enum { LONGEST = 32000 };

/* (columns / PANEL, pairs, PANEL, 2) integers. Each row of a patch is padded to whole pairs. */
typedef struct {
    const int16_t *values;
    count columns;
    double unit;  /* what the integer 1 stands for */
} Matrix;

typedef struct {
    count side, channels, patch, filters, grid;
    /* A narrow layer has no whitening of its own: `weights` is then the product of the two. */
    Matrix whitening, weights;
    double longest_white;
    const float *bias, *pool;
    double flatness, power, floor;
} Layer;

/* Pair k of row i begins at values[starts[i] + steps[k]]. The row's integer 1 stands for units[i].
 * There is a multiple of ROWS rows. */
typedef struct {
    const int16_t *values;
    const int32_t *starts, *steps;
    const float *units;
    count rows, pairs;
} Patches;

/* ROWS patches times some panels. With a bias, `out` gets the squares of the positive responses
 * as floats. Without, it gets the rounded products. */
INLINE void tile(Patches patches, count row, const int16_t *weights, const int panels, float unit,
                 const float *bias, void *out, count pitch) {
    enum { PARTS = PANEL / LANES };
    const count panel = patches.pairs * PANEL * 2;
    const int16_t *left[ROWS];
    ints sum[ROWS][PANELS * PARTS];
    UNROLLED for (int i = 0; i < ROWS; i++) {
        left[i] = patches.values + patches.starts[row + i];
        UNROLLED for (int j = 0; j < panels * PARTS; j++) sum[i][j] = (ints){0};
    }
    for (const int32_t *at = patches.steps, *end = at + patches.pairs;; weights += 2 * PANEL) {
        ints right[PANELS * PARTS];
        UNROLLED for (int j = 0; j < panels * PARTS; j++)
            right[j] = INTS(weights + j / PARTS * panel + j % PARTS * 2 * LANES);
        UNROLLED for (int i = 0; i < ROWS; i++) {
            int32_t pair;
            memcpy(&pair, left[i] + *at, sizeof pair);
            ints pairs = (ints){0} + pair;
            UNROLLED for (int j = 0; j < panels * PARTS; j++) ADD_PAIRS(sum[i][j], pairs, right[j]);
        }
        if (++at == end) break;
    }
    UNROLLED for (int i = 0; i < ROWS; i++) {
        floats scale = all(patches.units[row + i] * unit);
        count to = (row + i) * pitch;
        UNROLLED for (int j = 0; j < panels * PARTS; j++) {
            floats v = TO(floats, sum[i][j]);
            if (bias) {
                v = MAXIMUM(MULTIPLY_ADD(v, scale, FLOATS(bias + j * LANES)), all(0));
                FLOATS((float *)out + to + j * LANES) = v * v;
            } else {
                SHORTS((int16_t *)out + to + j * LANES) = TO(shorts, ROUND(v * scale));
            }
        }
    }
}

/* All patches times the matrix's panels from `column` on. Returns how many columns that were.
 * Inlined, it would lose the registers that a tile needs. */
__attribute__((noinline))
STEP count multiply(Patches patches, Matrix matrix, count column, float gain, const float *bias,
                    void *out, count pitch) {
    const int16_t *weights = matrix.values + column * patches.pairs * 2;
    count left = (matrix.columns - column) / PANEL;
    int panels = left == PANELS + 1 ? (PANELS + 1) / 2 : LESSER(left, PANELS);
    for (count row = 0; row < patches.rows; row += ROWS)
        UNROLLED for (int n = 1; n <= PANELS; n++)
            if (n == panels) tile(patches, row, weights, n, matrix.unit * gain, bias, out, pitch);
    return panels * PANEL;
}

/* Round the maps to `values`. For the patch at each pixel, `units` gets their unit divided by its
 * contrast. */
STEP bool round_maps(const Layer *layer, const float *maps, int16_t *values, float *units) {
    count side = layer->side, channels = layer->channels, patch = layer->patch;
    count pixels = side * side, room = padded(pixels + patch * (side + 1));
    ROOM(float, sums, 2 * room);
    if (!sums) return false;
    float *squares = sums + room;
    memset(sums, 0, 2 * room * sizeof *sums);
    if (channels == 1) {
        for (count i = 0; i < pixels; i++) sums[i] = maps[i], squares[i] = maps[i] * maps[i];
    } else {
        for (count i = 0; i < pixels; i++) {
            floats sum = all(0), square = all(0);
            for (count c = 0; c < channels; c += LANES) {
                floats v = first(FLOATS(maps + i * channels + c), channels - c);
                sum += v, square = MULTIPLY_ADD(v, v, square);
            }
            sums[i] = total(sum), squares[i] = total(square);
        }
    }
    /* Add up each patch, down and then across. Patches that wrap around are not used. */
    for (float *plane = sums; plane <= squares; plane += room)
        for (count pass = 0, step = side; pass < 2; pass++, step = 1)
            for (count i = 0; i < pixels; i += LANES) {
                floats sum = all(0);
                for (count k = 0; k < patch; k++) sum += FLOATS(plane + i + k * step);
                FLOATS(plane + i) = sum;
            }
    floats most = all(1e-12f);
    for (count i = 0; i < pixels; i += LANES) most = MAXIMUM(FLOATS(squares + i), most);
    for (int i = 1; i < LANES; i++) most[0] = GREATER(most[i], most[0]);
    float unit = sqrtf(most[0]) / LONGEST, share = 1.0f / (patch * patch * channels);
    for (count i = 0; i < pixels; i += LANES) {
        floats mean = FLOATS(sums + i) * share;
        floats variance = FLOATS(squares + i) * share - mean * mean;
        FLOATS(units + i) = unit / ROOT(variance + (float)layer->flatness);
    }
    for (count i = 0; i < pixels * channels; i += LANES)
        SHORTS(values + i) = TO(shorts, ROUND(FLOATS(maps + i) * (1 / unit)));
    return true;
}

/* Raise (cells, padded(filters)) energies to the power, and write them without the padding as
 * vectors of a length below 1. */
STEP void normalize(const Layer *layer, float *energies, float *out) {
    count filters = layer->filters, cells = layer->grid * layer->grid;
    float lengths[padded(cells)], *cell = energies;
    for (count i = 0; i < cells; i++, cell += padded(filters)) {
        floats sum = all(0);
        for (count j = 0; j < filters; j += LANES) {
            floats v = FLOATS(cell + j);
            if (layer->power == 0.5) v = ROOT(v);
            else v = (floats)((ints)exponential((float)layer->power * logarithm(v)) & (v > 0));
            FLOATS(cell + j) = v, sum = MULTIPLY_ADD(v, v, sum);
        }
        lengths[i] = total(sum);
    }
    for (count i = cells; i < padded(cells); i++) lengths[i] = 1;
    float least = layer->floor * sqrt(filters);
    for (count i = 0; i < cells; i += LANES)
        FLOATS(lengths + i) = 1 / (ROOT(FLOATS(lengths + i)) + least);
    for (count i = 0; i < cells; i++)
        for (count j = 0; j < filters; j += LANES)
            FLOATS(out + i * filters + j) = FLOATS(energies + i * padded(filters) + j) * lengths[i];
}

/* From (side, side, channels) maps to (grid, grid, filters), in the same memory. */
STEP bool apply_layer(const Layer *layer, float *maps) {
    enum { WIDE = PANELS * PANEL };
    count side = layer->side, channels = layer->channels, patch = layer->patch, grid = layer->grid;
    count n = side - patch + 1, rows = (n * n + ROWS - 1) / ROWS * ROWS;
    count components = layer->whitening.columns, filters = layer->weights.columns;
    count run = (patch * channels + 1) / 2;
    ROOM(int16_t, values, side * side * channels);
    ROOM(int16_t, white, rows * components);
    ROOM(int32_t, starts, rows + patch * run + components);
    ROOM(float, units, side * side + ROWS);
    ROOM(float, energies, rows * WIDE);
    ROOM(float, half, grid * n * WIDE);
    ROOM(float, cells, grid * grid * filters);
    if (!values || !white || !starts || !units || !energies || !half || !cells) return false;
    if (!round_maps(layer, maps, values, units)) return false;

    int32_t *steps = starts + rows;
    for (count y = 0; y < n; y++) {
        memmove(units + y * n, units + y * side, n * sizeof *units);
        for (int x = 0; x < n; x++) starts[y * n + x] = (int)(y * side + x) * (int)channels;
    }
    for (count i = n * n; i < rows; i++) starts[i] = units[i] = 0;
    for (count y = 0; y < patch; y++)
        for (int k = 0; k < run; k++) steps[y * run + k] = (int)(y * side * channels) + 2 * k;
    Patches patches = {values, starts, steps, units, rows, patch * run};
    if (components) {
        float unit = layer->longest_white / LONGEST;
        for (count j = 0; j < components;)
            j += multiply(patches, layer->whitening, j, 1 / unit, NULL, white + j, components);
        for (count i = 0; i < rows; i++) starts[i] = i * components, units[i] = unit;
        for (int k = 0; k < components / 2; k++) steps[k] = 2 * k;
        patches.values = white, patches.pairs = components / 2;
    }
    /* A few panels at a time are pooled while they are in the cache: down, and then across. */
    for (count j = 0, wide; j < filters; j += wide) {
        count pitch = LESSER(filters, WIDE);
        wide = multiply(patches, layer->weights, j, 1, layer->bias + j, energies, pitch);
        Stack columns = {energies, pitch, n * pitch}, pooled = {half, pitch, n * pitch};
        mix(layer->pool, grid, n, n, columns, pooled, n, wide);
        Stack lines = {half, n * pitch, pitch}, out = {cells + j, grid * filters, filters};
        mix(layer->pool, grid, n, n, lines, out, grid, wide);
    }
    normalize(layer, cells, maps);
    return true;
}
