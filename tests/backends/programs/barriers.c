/* One parallel region or one set of threads, which meet ROUNDS times: barriers FORM ROUNDS. */
#include <omp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static long rounds;
static _Atomic long done;
static pthread_barrier_t barrier;

__attribute__((noinline)) static void light(void) { for (volatile int i = 0; i < 1000; i++) {} }
__attribute__((noinline)) static void heavy(void) { for (volatile int i = 0; i < 9000; i++) {} }

static void constructs(void) {
#pragma omp parallel
    for (long round = 0; round < rounds; round++) {
#pragma omp for schedule(static)
        for (int i = 0; i < 4; i++) light();
#pragma omp for schedule(dynamic)
        for (int i = 0; i < 4; i++) heavy();
#pragma omp single
        done++;
#pragma omp for schedule(dynamic) nowait
        for (int i = 0; i < 4; i++) {}
#pragma omp barrier
#pragma omp sections
        {
#pragma omp section
#pragma omp parallel num_threads(2)
            {
#pragma omp barrier
            }
        }
    }
}

static void bare(void) {
    /* Teams of two sizes, so that threads join and leave while barriers are being skipped. */
    for (int threads = 1; threads <= 2; threads++)
#pragma omp parallel num_threads(threads)
        for (long round = threads == 1 ? 0 : rounds - 999; round < rounds - (threads == 1) * 999; round++) {
#pragma omp barrier
#pragma omp master
            done++;
#pragma omp barrier
        }
}

static void *worker(void *unused) {
    for (long round = 0; round < rounds; round++) {
        light(), pthread_barrier_wait(&barrier);
        heavy(), pthread_barrier_wait(&barrier);
    }
    return 0;
}

static void threads(void) {
    pthread_t other;
    pthread_barrier_init(&barrier, 0, 2);
    pthread_create(&other, 0, worker, 0);
    for (; done < rounds; done++) {
        light(), pthread_barrier_wait(&barrier);
        heavy(), pthread_barrier_wait(&barrier);
    }
    pthread_join(other, 0);
}

int main(int count, char **words) {
    rounds = atol(words[2]);
    (!strcmp(words[1], "constructs") ? constructs : !strcmp(words[1], "bare") ? bare : threads)();
    return done != rounds;
}
