/* Runs one path of the fields kernel on the job in standard input, and writes its features.
 *
 * This serves where Python cannot: under an emulator. The job is blocks of memory with the
 * addresses that they had in Python. Each gets an allocation of exactly its size, so that a
 * sanitizer sees any overrun, and every word that points into a block is moved along.
 */
#include KERNEL
#include <stdio.h>

int main(void) {
    struct { uint64_t address, size; } *was;
    uint64_t blocks, a[9];
    if (fread(&blocks, 8, 1, stdin) != 1 || !(was = malloc(blocks * sizeof *was))) return 1;
    if (fread(was, sizeof *was, blocks, stdin) != blocks) return 1;
    char *now[blocks];
    for (uint64_t b = 0; b < blocks; b++)
        if (fread(now[b] = malloc(was[b].size), 1, was[b].size, stdin) != was[b].size) return 1;
    for (uint64_t b = 0; b < blocks; b++)
        for (uint64_t *word = (uint64_t *)now[b]; (char *)(word + 1) <= now[b] + was[b].size; word++)
            for (uint64_t k = 0; k < blocks; k++)
                if (*word - was[k].address < was[k].size) {
                    *word = (uintptr_t)now[k] + (*word - was[k].address);
                    break;
                }
    /* The first block holds the arguments, and the second is `out`. */
    memcpy(a, now[0], sizeof a);
    int done = ENTRY(features)(a[0], (void *)a[1], (void *)a[2], (void *)a[3], (void *)a[4], a[5],
                               (void *)a[6], a[7], (void *)a[8]);
    fwrite(now[1], 1, was[1].size, stdout);
    for (uint64_t b = 0; b < blocks; b++) free(now[b]);
    free(was);
    return !done;
}
