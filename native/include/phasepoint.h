/* Marks for phasepoint. Copy this header into your program; it links to nothing, and its calls do
 * nothing outside a phasepoint run. Before glibc 2.34, link with -ldl. */
#ifndef PHASEPOINT_H
#define PHASEPOINT_H

#include <dlfcn.h>

/* Ends a slice. Every run must pass the same names, each the same number of times. */
static inline void phasepoint_mark(const char *name) {
    static void (*mark)(const char *);
    static int looked_up;
    if (!__atomic_load_n(&looked_up, __ATOMIC_ACQUIRE)) {
        *(void **)&mark = dlsym((void *)0 /* RTLD_DEFAULT */, "phasepoint_user_mark");
        __atomic_store_n(&looked_up, 1, __ATOMIC_RELEASE);
    }
    if (mark) mark(name);
}

/* The region of interest runs from the first begin to the last end. */
static inline void phasepoint_begin(void) { phasepoint_mark("begin"); }
static inline void phasepoint_end(void) { phasepoint_mark("end"); }

#endif
