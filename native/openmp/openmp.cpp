// A marker at the end of each outermost parallel region, for GNU's and LLVM's (and Intel's) OpenMP.
// GNU's runtime has no tool interface, so this library is preloaded over the entry points.
#include <cstdarg>
#include <map>
#include <string>
#include <utility>

#include "../common/call_site.h"
#include "../markers/markers.h"

namespace {

struct Region {
    std::string name;
    void *enter;
    int (*nesting_level)();
};

void *find_in_runtime(const char *symbol, const Dl_info &caller) {
    void *found = find_beneath(symbol, caller);
    if (!found) phasepoint_fail("found no %s in the OpenMP runtime of %s", symbol, caller.dli_fname);
    return found;
}

// A region is named by the address that it returns to. That instruction runs once, on one thread,
// just where the slice ends, so a simulator can find the same point by counting it.
const Region &region_of(void *body, void *return_address, const char *entry_point) {
    // Not destroyed with the thread, since exit handlers may run regions too.
    thread_local auto *regions = new std::map<std::pair<void *, void *>, Region>;
    auto [found, is_new] = regions->try_emplace({body, return_address});
    if (is_new) {
        Dl_info owner = module_of(body);
        found->second = {name_of_address(return_address),
                         find_in_runtime(entry_point, owner),
                         reinterpret_cast<int (*)()>(find_in_runtime("omp_get_level", owner))};
    }
    return found->second;
}

void end_region(const Region &region) {
    if (region.nesting_level() == 0) phasepoint_marker(PHASEPOINT_SOURCE, region.name.c_str(), 0);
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
        const Region &region = region_of(body, __builtin_return_address(0), #entry_point);        \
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
    const Region &region = region_of(body, __builtin_return_address(0), "__kmpc_fork_call");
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
