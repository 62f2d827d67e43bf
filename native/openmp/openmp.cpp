// A marker at the end of each outermost parallel or teams region, for GNU's and LLVM's (and Intel's)
// OpenMP. GNU's runtime has no tool interface, so this library is preloaded over the entry points.
#include <cstdarg>
#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "../common/call_site.h"
#include "../markers/markers.h"

// The library for barriers defines this, where it is attached too.
PHASEPOINT_EXPORT __attribute__((weak)) void phasepoint_region_begins(void *in_runtime);

namespace {

// Calls of this thread that are still in the runtime, whose entry points also call each other.
thread_local int depth;

struct Region {
    std::string name;
    void *entry_point;
    int (*nesting_level)();
    int (*concurrent_teams)();  // null in GNU's runtime, which runs one team after another
    bool called_by_runtime;

    template <typename Result = void, typename... Arguments>
    Result enter(Arguments... arguments) const {
        struct Inside {
            Inside() { depth++; }
            ~Inside() { depth--; }
        } inside;
        return reinterpret_cast<Result (*)(Arguments...)>(entry_point)(arguments...);
    }

    const Region &begin() const {
        if (phasepoint_region_begins && nesting_level() == 0) phasepoint_region_begins(entry_point);
        return *this;
    }

    void end() const {
        if (!depth && nesting_level() == 0 && !(concurrent_teams && concurrent_teams() > 1))
            phasepoint_marker(PHASEPOINT_SOURCE, name.c_str(), 0);
    }
};

void *find_in_runtime(const char *symbol, const Dl_info &caller) {
    void *found = find_beneath(symbol, caller);
    if (!found) phasepoint_fail("found no %s in the OpenMP runtime of %s", symbol, caller.dli_fname);
    return found;
}

// A region is named by the address that it returns to. That instruction runs once, on one thread,
// just where the slice ends, so a simulator can find the same point by counting it. `owned` lies in
// the module that holds the region, which after a tail call that address need not.
const Region &region_of(void *owned, void *return_address, const char *entry_point) {
    // Not destroyed with the thread, since exit handlers may run regions too.
    thread_local auto *regions = new std::map<std::tuple<void *, void *, const char *>, Region>;
    auto [found, is_new] = regions->try_emplace({owned, return_address, entry_point});
    if (is_new) {
        Dl_info owner = module_of(owned);
        void *enter = find_in_runtime(entry_point, owner);
        auto in_runtime = [runtime = module_of(enter).dli_fbase](void *address) {
            return address && module_of(address).dli_fbase == runtime;
        };
        bool is_llvm = in_runtime(find_beneath("__kmpc_fork_teams", owner));
        found->second = {
            name_of_address(return_address), enter,
            reinterpret_cast<int (*)()>(find_in_runtime("omp_get_level", owner)),
            reinterpret_cast<int (*)()>(is_llvm ? find_beneath("omp_get_num_teams", owner) : nullptr),
            in_runtime(return_address)};
    }
    return found->second;
}

#define THIS_REGION(owned) region_of(owned, __builtin_return_address(0), __func__)

// The body and depth of this thread's regions that GOMP_parallel_end has still to end.
auto &started_bodies() {
    thread_local auto *bodies = new std::vector<std::pair<void *, int>>;
    return *bodies;
}

constexpr size_t MOST_SHARED_VARIABLES = 256;

template <size_t... index>
void fork_llvm(const Region &region, void *location, int count, void *body, va_list arguments,
               std::index_sequence<index...>) {
    if (size_t(count) > MOST_SHARED_VARIABLES)
        phasepoint_fail("the OpenMP region %s shares %d variables; the limit is %zu",
                        region.name.c_str(), count, MOST_SHARED_VARIABLES);
    void *shared[MOST_SHARED_VARIABLES] = {};
    for (int number = 0; number < count; number++) shared[number] = va_arg(arguments, void *);
    depth++;
    reinterpret_cast<void (*)(void *, int, void *, ...)>(region.entry_point)(location, count, body,
                                                                             shared[index]...);
    depth--;
    region.end();
}

}  // namespace

// All of these take the body and then at most seven integers or pointers; a spare one does no harm.
#define GNU_PARAMETERS void *body, long a, long b, long c, long d, long e, long f, long g

#define WRAP_GNU(entry_point)                                        \
    PHASEPOINT_EXPORT long entry_point(GNU_PARAMETERS) {             \
        const Region &region = THIS_REGION(body).begin();            \
        long result = region.enter<long>(body, a, b, c, d, e, f, g); \
        region.end();                                                \
        return result;                                               \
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

// Where the teams take turns, the parallel regions inside them are markers too.
PHASEPOINT_EXPORT void GOMP_teams_reg(void *body, long data, long teams, long limit, long flags) {
    const Region &region = THIS_REGION(body);
    if (region.concurrent_teams)
        region.enter(body, data, teams, limit, flags);
    else
        reinterpret_cast<decltype(&GOMP_teams_reg)>(region.entry_point)(body, data, teams, limit, flags);
    region.end();
}

// Code from GCC before 4.9 starts the other threads, runs the body itself, and then ends the region.
#define WRAP_GNU_START(entry_point)                                 \
    PHASEPOINT_EXPORT void entry_point(GNU_PARAMETERS) {            \
        started_bodies().push_back({body, depth});                  \
        THIS_REGION(body).begin().enter(body, a, b, c, d, e, f, g); \
    }

WRAP_GNU_START(GOMP_parallel_start)
WRAP_GNU_START(GOMP_parallel_sections_start)
WRAP_GNU_START(GOMP_parallel_loop_static_start)
WRAP_GNU_START(GOMP_parallel_loop_dynamic_start)
WRAP_GNU_START(GOMP_parallel_loop_guided_start)
WRAP_GNU_START(GOMP_parallel_loop_runtime_start)

PHASEPOINT_EXPORT void GOMP_parallel_end() {
    void *owned = __builtin_return_address(0);
    // The runtime's own call, inside one of the newer forms, has no start.
    if (auto &bodies = started_bodies(); !bodies.empty() && bodies.back().second == depth) {
        owned = bodies.back().first;
        bodies.pop_back();
    }
    const Region &region = THIS_REGION(owned);
    region.enter();
    region.end();
}

#define WRAP_LLVM(entry_point)                                                       \
    PHASEPOINT_EXPORT void entry_point(void *location, int count, void *body, ...) { \
        va_list arguments;                                                           \
        va_start(arguments, body);                                                   \
        fork_llvm(THIS_REGION(body).begin(), location, count, body, arguments,       \
                  std::make_index_sequence<MOST_SHARED_VARIABLES>());                \
        va_end(arguments);                                                           \
    }

WRAP_LLVM(__kmpc_fork_call)
WRAP_LLVM(__kmpc_fork_teams)

PHASEPOINT_EXPORT void __kmpc_fork_call_if(void *location, int count, void *body, int condition,
                                           void *shared) {
    const Region &region = THIS_REGION(body).begin();
    region.enter(location, count, body, condition, shared);
    region.end();
}

// Clang runs a region itself when its `if` clause is false. GCC's is a marker then too.
PHASEPOINT_EXPORT void __kmpc_serialized_parallel(void *location, int thread) {
    THIS_REGION(location ?: __builtin_return_address(0)).begin().enter(location, thread);
}

PHASEPOINT_EXPORT void __kmpc_end_serialized_parallel(void *location, int thread) {
    const Region &region = THIS_REGION(location ?: __builtin_return_address(0));
    region.enter(location, thread);
    if (!region.called_by_runtime) region.end();
}
