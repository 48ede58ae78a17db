/* The detector's first stage: from a scene to its cells, and from cells to the templates' scores.
 * detection/cells.py and detection/proposals.py are the reference, and engines/scenes.py is the
 * caller. It follows fields.h, whose vectors it uses. A place is a square of 2×2 pixels. */

enum { PART = 8, CELL_CHANNELS = 2 * PART }; /* the grey nodes, then the coloured ones */

typedef struct {
    double darkness, threshold, floors[2];
} Nodes;

typedef struct {
    float *cells; /* (rows, CELL_CHANNELS, columns) */
    count rows, columns;
    double side; /* of a cell, in places */
} Level;

/* A row of places is kept as six lines of logarithms: its four grey pixels, and two colours. */
enum { TOP_LEFT, TOP_RIGHT, BOTTOM_LEFT, BOTTOM_RIGHT, RED_GREEN, BLUE_YELLOW, LINES };

/* Row y of the places, as `lines` that reach one value past each end, and as pixels of `half`.
 * The grey and the mean are rounded as Pillow rounds them. */
STEP void read_places(const uint8_t *pixels, count stride, count width, count y, const float *logs,
                      float *restrict lines, count pitch, uint8_t *restrict half) {
    const uint8_t *top = pixels + 2 * y * stride;
    for (count x = 0; x < width; x++, top += 6) {
        uint32_t sums[3] = {2, 2, 2};
        UNROLLED for (int k = 0; k < 4; k++) {
            const uint8_t *at = top + k / 2 * stride + k % 2 * 3;
            uint32_t red = at[0], green = at[1], blue = at[2];
            lines[k * pitch + x] = logs[(red * 19595 + green * 38470 + blue * 7471 + 32768) >> 16];
            sums[0] += red, sums[1] += green, sums[2] += blue;
        }
        UNROLLED for (int c = 0; c < 3; c++) half[3 * x + c] = sums[c] /= 4;
        lines[RED_GREEN * pitch + x] = logs[sums[0]] - logs[sums[1]];
        lines[BLUE_YELLOW * pitch + x] = logs[sums[2]] - (logs[sums[0]] + logs[sums[1]]) / 2;
    }
    for (int k = 0; k < LINES; k++) {
        const float *neighbour = lines + (k < RED_GREEN ? k ^ 1 : k) * pitch;
        lines[k * pitch - 1] = neighbour[0], lines[k * pitch + width] = neighbour[width - 1];
    }
}

/* Add the answers to a gradient of the nodes for 4 or 8 directions. */
INLINE void answer(floats across, floats down, float threshold, int directions, floats *sums) {
    floats least = threshold * ROOT(MULTIPLY_ADD(across, across, down * down));
    float slant = 0.70710678f;
    floats along[4] = {across, (across + down) * slant, down, (down - across) * slant};
    int half = directions / 2;
    UNROLLED for (int k = 0; k < half; k++) {
        floats v = along[k * PART / directions];
        sums[k] += MAXIMUM(v - least, all(0));
        sums[k + half] += MAXIMUM(-v - least, all(0));
    }
}

/* (CELL_CHANNELS, pitch) answers for a row of places. At the picture's edge, `above` or `below`
 * is the row itself. */
STEP void answer_row(const float *above, const float *row, const float *below, count width,
                     count pitch, float threshold, float *out) {
    const float *greys[4] = {above == row ? row : above + BOTTOM_LEFT * pitch, row,
                             row + BOTTOM_LEFT * pitch,
                             below == row ? row + BOTTOM_LEFT * pitch : below};
    for (count x = 0; x < width; x += LANES) {
        floats grey[PART] = {{0}}, colour[PART] = {{0}};
        UNROLLED for (int k = 0; k < 4; k++) {
            count y = k / 2 + 1, right = k % 2;
            const float *beside = greys[y] + !right * pitch + x + right;
            count own = right * pitch + x;
            floats down = FLOATS(greys[y + 1] + own) - FLOATS(greys[y - 1] + own);
            answer(FLOATS(beside) - FLOATS(beside - 1), down, threshold, PART, grey);
        }
        UNROLLED for (int k = 0; k < 2; k++) {
            count own = (RED_GREEN + k) * pitch + x;
            answer(FLOATS(row + own + 1) - FLOATS(row + own - 1),
                   FLOATS(below + own) - FLOATS(above + own), threshold, 4, colour + 4 * k);
        }
        UNROLLED for (int c = 0; c < PART; c++) {
            FLOATS(out + c * pitch + x) = grey[c] / 4;
            FLOATS(out + (PART + c) * pitch + x) = colour[c];
        }
    }
}

/* Along an axis of `length` places: the first that cell i takes, and one past its last. */
INLINE count first_place(count i, double side) { return fmax(ceil((i - 1.5) * side - 0.5), 0); }
INLINE count end_place(count i, double side, count length) {
    return fmin(ceil((i + 0.5) * side - 0.5), length);
}

/* Row i of a level's cells, from the last `depth` rows of answers. `band` is room for one part. */
STEP void pool_row(const Level *level, count i, const Nodes *nodes, const float *answers,
                   count depth, count height, count width, count pitch, float *band) {
    double side = level->side;
    count from = first_place(i, side), taken = end_place(i, side, height) - from;
    const float *rows[depth];
    float shares[depth];
    for (count k = 0; k < taken; k++) {
        rows[k] = answers + (from + k) % depth * CELL_CHANNELS * pitch;
        shares[k] = (1 - fabs((from + k + 0.5) / side + 0.5 - i)) / (side * side);
    }
    for (int part = 0; part < 2; part++) {
        for (count x = 0; x < width; x += LANES) {
            floats sums[PART] = {{0}};
            for (count k = 0; k < taken; k++)
                UNROLLED for (int c = 0; c < PART; c++) {
                    floats v = FLOATS(rows[k] + (part * PART + c) * pitch + x);
                    sums[c] = MULTIPLY_ADD(all(shares[k]), v, sums[c]);
                }
            UNROLLED for (int c = 0; c < PART; c++) FLOATS(band + c * pitch + x) = sums[c];
        }
        float weakest = nodes->floors[part] / (2 * side), step = 1 / side;
        float *out = level->cells + (i * CELL_CHANNELS + part * PART) * level->columns;
        for (count j = 0; j < level->columns; j += LANES) {
            count x = first_place(j, side), end = end_place(j + LANES - 1, side, width);
            floats start = (float)((x + 0.5) / side + 0.5 - j) - counting(0), sums[PART] = {{0}};
            for (floats steps = all(0); x < end; x++, steps += 1) {
                floats distance = MULTIPLY_ADD(steps, all(step), start);
                floats share = MAXIMUM(1 - (floats)((ints)distance & INT32_MAX), all(0));
                UNROLLED for (int c = 0; c < PART; c++)
                    sums[c] = MULTIPLY_ADD(all(band[c * pitch + x]), share, sums[c]);
            }
            floats energy = all(weakest * weakest);
            UNROLLED for (int c = 0; c < PART; c++) energy = MULTIPLY_ADD(sums[c], sums[c], energy);
            floats gain = 1 / ROOT(energy);
            UNROLLED for (int c = 0; c < PART; c++) {
                floats cell = sums[c] * gain;
                float *to = out + c * level->columns + j;
                if (j + LANES <= level->columns) FLOATS(to) = cell;
                else memcpy(to, &cell, (level->columns - j) * sizeof(float));
            }
        }
    }
}

/* The cells of one octave, and its picture at half the size: (height, width, 3). A call fills what
 * ends in the rows of places from `start` to `stop`, so that threads can share an octave. */
TARGET int ENTRY(cells)(const uint8_t *pixels, count stride, count height, count width,
                        const Nodes *nodes, count n, const Level *levels, count start, count stop,
                        uint8_t *half) {
    count pitch = padded(width) + PANEL, depth = 1, next[n];
    for (count k = 0; k < n; k++) {
        depth = fmax(depth, 2 * levels[k].side + 2);
        for (next[k] = 0; end_place(next[k], levels[k].side, height) <= start;) next[k]++;
    }
    ROOM(float, room, PANEL + 3 * LINES * pitch);
    ROOM(float, answers, depth * CELL_CHANNELS * pitch);
    ROOM(float, band, PART * pitch);
    ROOM(uint8_t, unused, 3 * width);
    if (!room || !answers || !band || !unused) return 0;
    memset(room, 0, (PANEL + 3 * LINES * pitch) * sizeof *room);
    float logs[256], *lines[3];
    for (int i = 0; i < 256; i++) logs[i] = log(i + nodes->darkness);
    for (int i = 0; i < 3; i++) lines[i] = room + PANEL + i * LINES * pitch;

    for (count y = GREATER(start - depth, 0), read = GREATER(y - 1, 0); y < stop; y++) {
        count above = GREATER(y - 1, 0), below = LESSER(y + 1, height - 1);
        for (; read <= below; read++)
            read_places(pixels, stride, width, read, logs, lines[read % 3], pitch,
                        start <= read && read < stop ? half + 3 * width * read : unused);
        answer_row(lines[above % 3], lines[y % 3], lines[below % 3], width, pitch,
                   nodes->threshold, answers + y % depth * CELL_CHANNELS * pitch);
        for (count k = 0; k < n; k++)
            while (next[k] < levels[k].rows && end_place(next[k], levels[k].side, height) <= y + 1)
                pool_row(levels + k, next[k]++, nodes, answers, depth, height, width, pitch, band);
    }
    return 1;
}

/* (rows, columns) scores: the best of n templates, for each window of `high` by `wide` cells.
 * `beta` is (high, CELL_CHANNELS, wide, n), and n a multiple of 4. There are at least PANEL
 * columns. */
TARGET int ENTRY(scores)(const float *cells, count rows, count columns, const float *beta,
                         const float *bias, count n, count high, count wide, float *out) {
    enum { TEMPLATES = 4, TALL = LANES == 8 ? 3 : 4 };
    count pitch = columns + wide - 1;
    /* The last tile of a row or column overlaps the one before it. */
    for (count left = 0; left < columns; left += LANES)
        for (count y = 0, x = LESSER(left, columns - LANES); y < rows; y += TALL)
            for (count group = 0; group < n; group += TEMPLATES) {
                count down[TALL];
                floats sums[TALL][TEMPLATES];
                UNROLLED for (int i = 0; i < TALL; i++) {
                    down[i] = LESSER(y + i, rows - 1);
                    UNROLLED for (int t = 0; t < TEMPLATES; t++) sums[i][t] = all(bias[group + t]);
                }
                const float *weights = beta + group;
                for (count line = 0; line < high * CELL_CHANNELS; line++)
                    for (count j = 0; j < wide; j++, weights += n) {
                        const float *at = cells + line * pitch + x + j;
                        floats v[TALL];
                        UNROLLED for (int i = 0; i < TALL; i++)
                            v[i] = FLOATS(at + down[i] * CELL_CHANNELS * pitch);
                        UNROLLED for (int t = 0; t < TEMPLATES; t++)
                            UNROLLED for (int i = 0; i < TALL; i++)
                                sums[i][t] = MULTIPLY_ADD(all(weights[t]), v[i], sums[i][t]);
                    }
                UNROLLED for (int i = 0; i < TALL; i++) {
                    float *to = out + down[i] * columns + x;
                    floats best = sums[i][0];
                    if (group) best = FLOATS(to);
                    UNROLLED for (int t = 0; t < TEMPLATES; t++) best = MAXIMUM(best, sums[i][t]);
                    FLOATS(to) = best;
                }
            }
    return 1;
}
