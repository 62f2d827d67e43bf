#include <sched.h>

int main(void) {
    for (int step = 0; step < 7; step++) sched_yield();
}
