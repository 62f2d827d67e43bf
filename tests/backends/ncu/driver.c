/* A stand-in for libcuda and Nsight Compute. A kernel's handle is its name, and a graph's is its
   one node's type. Its one metric is the number of launches since the cache was swept. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int profiling, rows, warmth;

static int launch(const char *name) {
    if (profiling) {
        FILE *log = fopen(getenv("LOG_FILE"), "a");
        if (!rows) fprintf(log, "\"ID\",\"Kernel Name\",\"warmth\"\n");
        fprintf(log, "\"%d\",\"%s\",\"%d\"\n", rows++, name, warmth);
        fclose(log);
    }
    warmth = strcmp(name, "phasepoint_sweep") ? warmth + 1 : 0;
    return 0;
}

static int launch_graph(int *type) { return *type ? 0 : launch("graph"); }
static int instantiate(int **instance, int *graph) { return *instance = graph, 0; }

int cuLaunchKernel(const char *kernel) { return launch(kernel); }
int cuKernelGetName(const char **name, const char *kernel) { return *name = kernel, 0; }
int cuModuleGetFunction(const char **kernel, void *module, const char *name) {
    return *kernel = name, 0;
}
int cuGraphGetNodes(int *graph, int **nodes, size_t *count) {
    if (nodes) *nodes = graph;
    return *count = 1, 0;
}
int cuGraphNodeGetType(int *node, int *type) { return *type = *node, 0; }
int cuProfilerStart(void) { return profiling = 1, 0; }
int cuProfilerStop(void) { return profiling = 0; }
int cuGetProcAddress(const char *symbol, void **found) {
    *found = strcmp(symbol, "cuGraphLaunch") ? (void *)instantiate : (void *)launch_graph;
    return 0;
}

#define SUCCEEDS(name) \
    int name(void) { return 0; }
SUCCEEDS(cuCtxSynchronize)
SUCCEEDS(cuCtxGetDevice)
SUCCEEDS(cuDeviceGetAttribute)
SUCCEEDS(cuMemAlloc_v2)
SUCCEEDS(cuMemFree_v2)
SUCCEEDS(cuModuleLoadData)
SUCCEEDS(cuModuleUnload)
