/* One parallel region, which tunes itself and then iterates. Neither takes as long in each run. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile double sums[2][64];

__attribute__((noinline)) static void trial(int part) {
    for (int i = 0; i < 5000; i++) sums[part][0] += 1;
}

__attribute__((noinline)) static void multiply(int part) {
    for (int i = 0; i < 40000; i++) sums[part][0] *= 1.0000001;
}

__attribute__((noinline)) static void update(int part) {
    for (int i = 0; i < 8000; i++) sums[part][0] += 2;
}

int main(void) {
    /* A tuner goes by its clock, so a slow profiler changes what it does. */
    const char *preloaded = getenv("LD_PRELOAD");
    int slowed = preloaded && strstr(preloaded, "vgpreload");
    int trials = slowed ? 60 : 200 + getpid() % 100, steps = slowed ? 300 : 304 + getpid() % 5;
#pragma omp parallel
    {
        for (int at = 0; at < trials; at++) {
#pragma omp for
            for (int part = 0; part < 2; part++) trial(part);
        }
        for (int step = 0; step < steps; step++) {
#pragma omp for
            for (int part = 0; part < 2; part++) multiply(part);
#pragma omp for
            for (int part = 0; part < 2; part++) update(part);
        }
    }
    return 0;
}
