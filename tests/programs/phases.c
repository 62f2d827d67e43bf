/* A plain OpenMP program: each step has a stencil and a reduction, and every tenth a longer sweep. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIZE = 1 << 16 };
static double now[SIZE], next[SIZE];

__attribute__((noinline)) static double nested(int n) {
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < 2; i++) sum += n + i;
    return sum;
}

int main(int count, char **words) {
    int steps = atoi(words[1]);
    double total = 0;
#pragma omp parallel for reduction(+ : total)
    for (int i = 0; i < SIZE; i++) now[i] = i % 7, total += i < 4 ? nested(i) : 0;
    for (int step = 0; step < steps; step++) {
#pragma omp parallel for
        for (int i = 1; i < SIZE - 1; i++) next[i] = (now[i - 1] + now[i] + now[i + 1]) / 3;
#pragma omp parallel for reduction(+ : total)
        for (int i = 0; i < SIZE; i++) total += now[i] = next[i];
        if (step % 10 == 9) {
#pragma omp parallel for schedule(dynamic, 1024)
            for (int i = 0; i < SIZE; i++) now[i] += sqrt(now[i] + step) / (now[i] + 1000);
        }
    }
    printf("%g\n", total);
}
