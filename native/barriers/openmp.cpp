// A marker where the threads of an outermost OpenMP team meet: at a barrier, or at the end of a
// work-sharing construct that has no `nowait`. The last to arrive stamps it, while the others wait,
// so the cut is exact even under a profiler that runs one thread at a time.
#include <atomic>
#include <map>
#include <string>
#include <utility>

#include "../markers/markers.h"
#include "pace.h"

namespace {

using Count = std::atomic<uint64_t>;
using Function = long (*)(long, long, long, long, long, long, long, long, long, long);

struct Site {
    void *address;
    const char *symbol;
    Function function;
    int (*level)(), (*thread_number)(), (*threads)(), (*teams)();
    bool in_runtime;
};

// Each group has a cache line, so that a barrier that is not cut at moves none between cores.
struct {
    alignas(64) Count region;
    std::atomic<void *> runtime;
    // Only the primary thread writes these.
    alignas(64) uint64_t barriers;
    void *site;
    // And only the last to arrive writes these, apart from `arrived`.
    alignas(64) Count arrived;
    uint64_t idle;
    Pace pace;
} team;

struct Thread {
    uint64_t region, idle, team_size;
    bool primary;
    void *construct;
    const Site *recent[64];
    // Not destroyed with the thread, since exit handlers may run regions too.
    std::map<std::pair<void *, const char *>, Site> *sites;
};
__attribute__((tls_model("initial-exec"))) thread_local Thread self;

Site find_site(void *address, const char *symbol) {
    Dl_info caller = module_of(address);
    // After a tail call, the address may lie in a module that cannot see the runtime.
    void *function = find_beneath(symbol, caller);
    bool in_wrapper = caller.dli_fbase == module_of(&team).dli_fbase;
    if (!function || module_of(function).dli_fbase == module_of(&team).dli_fbase)
        function = find_beneath(symbol, caller = module_of(team.runtime));
    if (!function) phasepoint_fail("found no %s in the OpenMP runtime of %s", symbol, caller.dli_fname);
    auto query = [&](const char *name) { return reinterpret_cast<int (*)()>(find_beneath(name, caller)); };
    return {address,
            symbol,
            reinterpret_cast<Function>(function),
            query("omp_get_level"),
            query("omp_get_thread_num"),
            query("omp_get_num_threads"),
            query("omp_get_num_teams"),
            in_wrapper || module_of(address).dli_fbase == module_of(function).dli_fbase};
}

const Site &site_at(void *address, const char *symbol) {
    const Site *&recent = self.recent[reinterpret_cast<uintptr_t>(address) % 61];
    if (recent && recent->address == address && recent->symbol == symbol) return *recent;
    if (!self.sites) self.sites = new std::remove_pointer_t<decltype(self.sites)>;
    auto [found, is_new] = self.sites->try_emplace({address, symbol});
    if (is_new) found->second = find_site(address, symbol);
    return *(recent = &found->second);
}

// Whether this thread is one of an outermost team, with no other team of a league beside it.
bool in_team(const Site &site) {
    if (site.level() != 1) return false;
    if (uint64_t region = team.region.load(std::memory_order_relaxed); self.region != region) {
        self.region = region, self.idle = 0, self.construct = nullptr;
        self.team_size = site.teams && site.teams() > 1 ? 0 : site.threads();
        self.primary = site.thread_number() == 0;
    }
    return self.team_size;
}

void stamp(const Site &site, uint64_t calls) {
    thread_local auto *names = new std::map<std::pair<void *, Function>, std::string>;
    auto [found, is_new] = names->try_emplace({team.site, site.function});
    if (is_new) found->second = name_of_barrier(team.site, reinterpret_cast<void *>(site.function));
    phasepoint_marker(PHASEPOINT_SOURCE, found->second.c_str(), calls);
}

// Returns whether the team was counted, and so is told how many barriers it may pass uncounted.
bool arrive(const Site &site, Count &calls) {
    if (!in_team(site)) return calls++, false;
    if (self.primary) calls.fetch_add(self.team_size, std::memory_order_relaxed);
    if (site.in_runtime) return false;
    if (self.primary) team.barriers++, team.site = std::exchange(self.construct, nullptr) ?: site.address;
    if (self.idle) return self.idle--, false;
    if (++team.arrived == self.team_size) {
        team.arrived = 0;
        if (team.pace.cuts(team.barriers, team.site)) stamp(site, calls);
        team.idle = team.pace.idle_after(team.barriers);
    }
    return true;
}

}  // namespace

// The library for regions calls this before an outermost one starts its threads.
PHASEPOINT_EXPORT void phasepoint_region_begins(void *in_runtime) {
    team.runtime.store(in_runtime, std::memory_order_relaxed);
    team.arrived.store(0, std::memory_order_relaxed);
    team.region++;
}

// All of these take at most ten integers or pointers; a spare one does no harm.
#define PARAMETERS long a, long b, long c, long d, long e, long f, long g, long h, long i, long j

#define WRAP_BARRIER(entry_point)                                                        \
    PHASEPOINT_EXPORT long entry_point(long a, long b, long c, long d, long e, long f) { \
        alignas(64) static Count calls;                                                  \
        const Site &site = site_at(__builtin_return_address(0), __func__);               \
        bool counted = arrive(site, calls);                                              \
        long result = site.function(a, b, c, d, e, f, 0, 0, 0, 0);                       \
        if (counted) self.idle = team.idle;                                              \
        return result;                                                                   \
    }

WRAP_BARRIER(GOMP_barrier)
WRAP_BARRIER(GOMP_barrier_cancel)
WRAP_BARRIER(GOMP_loop_end)
WRAP_BARRIER(GOMP_loop_end_cancel)
WRAP_BARRIER(GOMP_sections_end)
WRAP_BARRIER(GOMP_sections_end_cancel)
WRAP_BARRIER(__kmpc_barrier)
WRAP_BARRIER(__kmpc_cancel_barrier)
WRAP_BARRIER(__kmpc_copyprivate)

// Chance decides which thread gets the work of these constructs, and so which copy of the barrier
// after them it calls. That barrier is therefore named by the construct's start.
#define WRAP_START(entry_point)                                                \
    PHASEPOINT_EXPORT long entry_point(PARAMETERS) {                           \
        const Site &site = site_at(__builtin_return_address(0), __func__);     \
        if (in_team(site) && !site.in_runtime) self.construct = site.address; \
        return site.function(a, b, c, d, e, f, g, h, i, j);                    \
    }

#define WRAP_LOOP_START(schedule)          \
    WRAP_START(GOMP_loop_##schedule##start) \
    WRAP_START(GOMP_loop_ull_##schedule##start)

WRAP_START(GOMP_single_start)
WRAP_START(GOMP_single_copy_start)
WRAP_START(GOMP_sections_start)
WRAP_START(GOMP_sections2_start)
WRAP_START(__kmpc_single)
WRAP_LOOP_START()
WRAP_LOOP_START(dynamic_)
WRAP_LOOP_START(guided_)
WRAP_LOOP_START(runtime_)
WRAP_LOOP_START(nonmonotonic_dynamic_)
WRAP_LOOP_START(nonmonotonic_guided_)
WRAP_LOOP_START(nonmonotonic_runtime_)
WRAP_LOOP_START(maybe_nonmonotonic_runtime_)
WRAP_LOOP_START(ordered_dynamic_)
WRAP_LOOP_START(ordered_guided_)
WRAP_LOOP_START(ordered_runtime_)
