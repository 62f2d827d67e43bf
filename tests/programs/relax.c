/* Two OpenMP loops in turn over a plate of 256 KiB, small enough to simulate whole. */
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 128 };
static double now[SIDE][SIDE], next[SIDE][SIDE];

int main(int count, char **words) {
    int steps = atoi(words[1]);
    for (int step = 0; step < steps; step++) {
#pragma omp parallel for
        for (int y = 1; y < SIDE - 1; y++)
            for (int x = 1; x < SIDE - 1; x++)
                next[y][x] = (now[y - 1][x] + now[y + 1][x] + now[y][x - 1] + now[y][x + 1]) / 4;
#pragma omp parallel for
        for (int y = 1; y < SIDE - 1; y++)
            for (int x = 1; x < SIDE - 1; x++)
                now[y][x] = x < step ? (next[y][x] + 1) / (next[y][x] + 2) : next[y][x];
    }
    printf("%g\n", now[SIDE / 2][1]);
}
