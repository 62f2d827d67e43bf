/* The tutorial's program: heat spreads over a plate, and a burning patch grows in its middle. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 384 };
static float now[SIDE][SIDE], next[SIDE][SIDE];

static void diffuse(void) {
#pragma omp parallel for
    for (int y = 1; y < SIDE - 1; y++)
        for (int x = 1; x < SIDE - 1; x++)
            next[y][x] = (now[y - 1][x] + now[y + 1][x] + now[y][x - 1] + now[y][x + 1]) / 4;
}

static void burn(int reach) {
#pragma omp parallel for
    for (int y = 1; y < SIDE - 1; y++)
        for (int x = 1; x < SIDE - 1; x++) {
            now[y][x] = next[y][x];
            if (abs(x - SIDE / 2) < reach && abs(y - SIDE / 2) < reach)
                now[y][x] += 1 / sqrtf(now[y][x]);
        }
}

static double entropy(void) {
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++) sum += log(now[y][x]);
    return sum;
}

int main(int count, char **words) {
    int steps = count > 1 ? atoi(words[1]) : 1000;
    double last = 0;
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++) now[y][x] = 300;
    for (int step = 0; step < steps; step++) {
        diffuse();
        burn(SIDE / 2 * step / steps);
        if (step % 20 == 19) last = entropy();
    }
    printf("entropy %g\n", last);
}
