/* Launches each kernel or graph that its arguments name, finding the driver as CUDA's runtime does. */
#include <dlfcn.h>
#include <string.h>

int main(int count, char **words) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY), *fill, *graph;
    int (*launch)(const char *) = dlsym(driver, "cuLaunchKernel");
    int (*find)(const char *, void *) = dlsym(driver, "cuGetProcAddress");
    int (*instantiate)(void **, int *), (*launch_graph)(void *);
    find("cuGraphInstantiateWithFlags", &instantiate);
    find("cuGraphLaunch", &launch_graph);
    int memset_node = 2, kernel_node = 0;
    instantiate(&fill, &memset_node);
    instantiate(&graph, &kernel_node);
    for (int at = 1; at < count; at++) {
        launch_graph(fill);
        if (!strcmp(words[at], "graph:1"))
            launch_graph(graph);
        else
            launch(words[at]);
    }
}
