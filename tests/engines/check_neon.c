/* The NEON path against plain loops, as a program for qemu-user. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tiles.h"

extern const tiles elmsign_tiles_neon;
int elmsign_paths(void);
void elmsign_pack(const tiles *, const uint8_t *, count, count, count, word *, count, count, count);
void elmsign_multiply(const tiles *, const word *, const word *, count, int32_t *, count, count,
                      count, count);
void elmsign_activate(const int32_t *, count, count, const float *, const float *, const float *,
                      const float *, const uint8_t *, count, uint8_t *, count);

static word *packed(uint8_t *levels, count depth, count width, count words, int right) {
    count padded = (width + 191) / 192 * 192;
    word *out = aligned_alloc(64, 4 * padded * words);
    for (count i = 0; i < depth * width; i++)
        levels[i] = rand() % 2 ? rand() % 64 : rand() % 2 * 63;
    elmsign_pack(&elmsign_tiles_neon, levels, width, depth, width, out, padded, words, right);
    return out;
}

static int wrong(count depth, count rows, count columns, int lower) {
    count words = (depth + 31) / 32 * 8 + 1;
    uint8_t *a = malloc(depth * rows), *b = malloc(depth * columns);
    uint8_t *levels = malloc(rows * columns);
    word *left = packed(a, depth, rows, words, 0), *right = packed(b, depth, columns, words, 1);
    int32_t *sums = calloc(rows * columns, 4);
    elmsign_multiply(&elmsign_tiles_neon, left, right, words, sums, columns, rows, columns, lower);

    float terms[200];
    uint8_t table[4096];
    for (int i = 0; i < 200; i++) terms[i] = (rand() % 2001 - 1000) / 777.0f;
    for (int i = 0; i < 4096; i++) table[i] = rand() % 64;
    elmsign_activate(sums, rows, columns, terms, terms + 1, terms + 2, terms + 3, table, 2048,
                     levels, columns);

    for (count i = 0; i < rows; i++)
        for (count j = 0; j < columns; j++) {
            int32_t sum = 0;
            for (count k = 0; k < depth && (!lower || j <= i); k++)
                sum += a[k * rows + i] * (b[k * columns + j] - 32);
            float t = sum * terms[i] + terms[i + 1] * terms[j + 2] + terms[j + 3];
            int entry = (int)floorf(fminf(fmaxf(t, -2048), 2047)) & 4095;
            if (sums[i * columns + j] != sum || levels[i * columns + j] != table[entry]) return 1;
        }
    return 0;
}

int main(void) {
    const count sizes[] = {1, 2, 3, 5, 15, 16, 17, 33, 97, 193};
    if (elmsign_paths() != 8) return puts("no dot product") < 0;
    if (wrong(1, 1, 1, 0) || wrong(2048, 5, 17, 0)) return 1;
    for (int i = 0; i < 60; i++)
        if (wrong(sizes[rand() % 10], sizes[rand() % 10], sizes[rand() % 10], i % 2)) return 1;
    return puts("exact") < 0;
}
