/* Chooses between two loops as a library would by processor: it tells Valgrind's from the real one. */
#include <cpuid.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "phasepoint.h"

static volatile long sum;
__attribute__((noipa)) static void one(void) { for (int n = 0; n < 100000; n++) sum += n; }
__attribute__((noipa)) static void other(void) { for (int n = 0; n < 100000; n++) sum ^= n; }

static void *work(void *unused) {
    unsigned signature, b, c, d;
    __cpuid(1, signature, b, c, d);
    void (*chosen)(void) = getenv("ONLY_ONE") || signature == 0x306c3 ? one : other;
    while (clock() < CLOCKS_PER_SEC / 4) chosen();
    return chosen(), NULL;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
    phasepoint_mark("worked");
}
