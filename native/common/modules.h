/* Which instructions belong in a CPU vector. Plain C without libc, shared by the CPU profilers. */
#ifndef PHASEPOINT_MODULES_H
#define PHASEPOINT_MODULES_H

typedef enum {
    MODULE_PROGRAM,  /* always counted */
    MODULE_EXCLUDED, /* profilers, and runtimes that spin while they wait */
    MODULE_SYSTEM    /* counted when the program called it, but not for an excluded module */
} ModuleKind;

static inline int starts_with_any(const char *text, const char *const *prefixes) {
    for (; *prefixes; prefixes++) {
        const char *wanted = *prefixes, *found = text;
        while (*wanted && *wanted == *found) wanted++, found++;
        if (!*wanted) return 1;
    }
    return 0;
}

static inline ModuleKind module_kind(const char *file_name) {
    static const char *const excluded_modules[] = {
        "libphasepoint", "vgpreload", "libcupti", "libnvperf",
        /* GPU drivers */
        "libcuda.so", "libnvidia-",
        /* OpenCL and SYCL drivers */
        "libOpenCL", "libpocl", "libintelocl", "libigdrcl", "libze_", "libamdocl",
        "libur_", "libxpti",
        /* OpenMP */
        "libgomp", "libomp.", "libomp-", "libiomp5",
        /* MPI and its transports */
        "libmpi.", "libmpi_", "libmpi-", "libmpich", "libmpifort", "libmpicxx", "libopen-pal",
        "libopen-rte", "libprrte", "libpmi", "mca_", "libucp.", "libucs.", "libuct", "libucm.",
        "libucc.", "libucc_", "libfabric", "libpsm2", "libevent", 0};
    static const char *const system_modules[] = {
        "ld-", "libc.so", "libc-", "libm.so", "libm-", "libdl", "libpthread", "librt.", "librt-",
        "libstdc++", "libgcc_s", "libhwloc", "libnuma", 0};
    if (starts_with_any(file_name, excluded_modules)) return MODULE_EXCLUDED;
    return starts_with_any(file_name, system_modules) ? MODULE_SYSTEM : MODULE_PROGRAM;
}

#endif
