/* Five times a small parallel region, and then a large one with another nested in it. */
#include <omp.h>

int main(void) {
    long a = 0, b = 0, c = 1, d = 2, e = 3, f = 4, g = 5, h = 6;
    omp_set_max_active_levels(2);
    for (int step = 0; step < 5; step++) {
#pragma omp parallel for reduction(+ : a)
        for (int index = 0; index < 1000; index++) a++;
#pragma omp parallel reduction(+ : b)
        {
            for (volatile int index = 0; index < 100000; index++) {}
#pragma omp parallel num_threads(1)
            b += c + d + e + f + g + h; /* more shared variables than fit in registers */
        }
    }
    return !(a == 5000 && b == 5 * 21 * omp_get_max_threads());
}
