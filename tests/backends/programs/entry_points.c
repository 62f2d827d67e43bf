/* Each less common way into an OpenMP runtime, three times. It exits 0 if the work was all done. */
#include <dlfcn.h>
#include <omp.h>
#include <string.h>

void GOMP_parallel_start(void (*)(void *), void *, unsigned);
void GOMP_parallel_loop_dynamic_start(void (*)(void *), void *, unsigned, long, long, long, long);
void GOMP_parallel_sections_start(void (*)(void *), void *, unsigned, unsigned);
void GOMP_parallel_end(void), GOMP_loop_end_nowait(void), GOMP_sections_end_nowait(void);
_Bool GOMP_loop_dynamic_next(long *, long *);
unsigned GOMP_sections_next(void);

static _Atomic int done;
static volatile int never;

static void with_nested(void *unused) {
#pragma omp parallel num_threads(1)
    done += 2;
}
static void loop(void *unused) {
    for (long first, end; GOMP_loop_dynamic_next(&first, &end);) done += end - first;
    GOMP_loop_end_nowait();
}
static void sections(void *unused) {
    while (GOMP_sections_next()) done++;
    GOMP_sections_end_nowait();
}
static void outlined(int *thread, int *bound, int *amount) { done += *amount / omp_get_num_threads(); }

static void teams(void) {
#pragma omp teams num_teams(2)
#pragma omp distribute
    for (int index = 0; index < 4; index++) done++;
}
static void teams_of_threads(void) {
#pragma omp teams num_teams(2)
#pragma omp distribute parallel for
    for (int index = 0; index < 4; index++) done++;
}

int main(int count, char **words) {
    static struct { int numbers[4]; const char *text; } location = {{0, 2}, ";unknown;unknown;0;0;;"};
    int four = 4;
    for (int step = 0; step < 3; step++) {
        if (!strcmp(words[1], "start")) {
            GOMP_parallel_start(with_nested, 0, 2), with_nested(0), GOMP_parallel_end();
        } else if (!strcmp(words[1], "loop-start")) {
            GOMP_parallel_loop_dynamic_start(loop, 0, 2, 0, 4, 1, 1), loop(0), GOMP_parallel_end();
        } else if (!strcmp(words[1], "sections-start")) {
            GOMP_parallel_sections_start(sections, 0, 2, 4), sections(0), GOMP_parallel_end();
        } else if (!strcmp(words[1], "fork-if")) {
            if (!dlsym(dlopen("libomp.so.5", RTLD_LAZY), "__kmpc_fork_call_if")) return 77;
            void (*fork_if)(void *, int, void *, int, void *) = dlsym(0, "__kmpc_fork_call_if");
            fork_if(&location, 1, outlined, step % 2, &four);
        } else if (!strcmp(words[1], "if-false")) {
#pragma omp parallel if (never)
            done += 4;
        } else if (!strcmp(words[1], "teams")) {
            teams();
        } else {
            teams_of_threads();
        }
    }
    return done != 12;
}
