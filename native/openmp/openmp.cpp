// A marker at the end of each outermost parallel region, for GNU's and LLVM's (and Intel's) OpenMP.
// GNU's runtime has no tool interface, so this library is preloaded over the entry points.
#include <dlfcn.h>

#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <string>
#include <unordered_map>
#include <utility>

#include "../markers/markers.h"

namespace {

struct Region {
    std::string name;
    void *enter;
    int (*nesting_level)();
};

// Python loads each package's runtime privately, where only the calling module can see it.
void *find_in_runtime(const char *symbol, const Dl_info &caller) {
    void *found = dlsym(RTLD_NEXT, symbol);
    if (void *module = found ? nullptr : dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD))
        found = dlsym(module, symbol);
    if (!found) phasepoint_fail("found no %s in the OpenMP runtime of %s", symbol, caller.dli_fname);
    return found;
}

// A region is known by its body, the function that the compiler outlined.
const Region &region_of(void *body, const char *entry_point) {
    // Not destroyed with the thread, since exit handlers may run regions too.
    thread_local auto *regions = new std::unordered_map<void *, Region>;
    auto found = regions->find(body);
    if (found != regions->end()) return found->second;

    Dl_info module{"jit", body, nullptr, nullptr};
    dladdr(body, &module);
    const char *slash = strrchr(module.dli_fname, '/');
    char offset[32];
    snprintf(offset, sizeof offset, "+0x%tx", (char *)body - (char *)module.dli_fbase);
    return (*regions)[body] = {
               std::string(slash ? slash + 1 : module.dli_fname) + offset,
               find_in_runtime(entry_point, module),
               reinterpret_cast<int (*)()>(find_in_runtime("omp_get_level", module)),
           };
}

void end_region(const Region &region) {
    if (region.nesting_level() == 0) phasepoint_marker(SOURCE_OPENMP, region.name.c_str(), 0);
}

constexpr size_t MOST_SHARED_VARIABLES = 256;

template <size_t... index>
void call_llvm(void *enter, void *location, int count, void *body, void **shared,
               std::index_sequence<index...>) {
    reinterpret_cast<void (*)(void *, int, void *, ...)>(enter)(location, count, body,
                                                                shared[index]...);
}

}  // namespace

// All of these take the body and then at most seven integers or pointers; a spare one does no harm.
#define WRAP_GNU(entry_point)                                                                     \
    PHASEPOINT_EXPORT long entry_point(void *body, long a, long b, long c, long d, long e, long f, \
                                       long g) {                                                  \
        const Region &region = region_of(body, #entry_point);                                     \
        long result = reinterpret_cast<decltype(&entry_point)>(region.enter)(body, a, b, c, d, e, \
                                                                             f, g);               \
        end_region(region);                                                                       \
        return result;                                                                            \
    }

WRAP_GNU(GOMP_parallel)
WRAP_GNU(GOMP_parallel_reductions)
WRAP_GNU(GOMP_parallel_sections)
WRAP_GNU(GOMP_parallel_loop_static)
WRAP_GNU(GOMP_parallel_loop_dynamic)
WRAP_GNU(GOMP_parallel_loop_guided)
WRAP_GNU(GOMP_parallel_loop_runtime)
WRAP_GNU(GOMP_parallel_loop_nonmonotonic_dynamic)
WRAP_GNU(GOMP_parallel_loop_nonmonotonic_guided)
WRAP_GNU(GOMP_parallel_loop_nonmonotonic_runtime)
WRAP_GNU(GOMP_parallel_loop_maybe_nonmonotonic_runtime)

PHASEPOINT_EXPORT void __kmpc_fork_call(void *location, int count, void *body, ...) {
    const Region &region = region_of(body, "__kmpc_fork_call");
    if (size_t(count) > MOST_SHARED_VARIABLES)
        phasepoint_fail("the OpenMP region %s shares %d variables; the limit is %zu",
                        region.name.c_str(), count, MOST_SHARED_VARIABLES);
    void *shared[MOST_SHARED_VARIABLES] = {};
    va_list arguments;
    va_start(arguments, body);
    for (int index = 0; index < count; index++) shared[index] = va_arg(arguments, void *);
    va_end(arguments);
    call_llvm(region.enter, location, count, body, shared,
              std::make_index_sequence<MOST_SHARED_VARIABLES>());
    end_region(region);
}
