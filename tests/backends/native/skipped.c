/* Two parallel regions. Every other step jumps over the second, to where that returns. */
static void work(void) {
    for (volatile int i = 0; i < 200000; i++) {}
}

int main(void) {
    for (int step = 0; step < 100; step++) {
#pragma omp parallel
        work();
        if (step % 2) {
#pragma omp parallel
            work();
        }
    }
}
