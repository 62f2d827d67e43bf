// A marker where the last thread arrives at a POSIX barrier.
#include <pthread.h>

#include <atomic>
#include <map>
#include <mutex>
#include <string>

#include "../markers/markers.h"
#include "pace.h"

namespace {

struct Barrier {
    std::atomic<uint64_t> threads, arrived;
    // Threads wait in different places and arrive in any order, so the lowest place names a round.
    std::atomic<uintptr_t> site{UINTPTR_MAX};
    std::mutex mutex;
    uint64_t rounds = 0;
    Pace pace;
    std::map<void *, std::string> names;
};

// Never destroyed, so that threads may keep the one that they used last.
Barrier &state_of(const pthread_barrier_t *barrier) {
    thread_local std::pair<const pthread_barrier_t *, Barrier *> last;
    if (last.first != barrier) {
        static auto *all = new std::map<const pthread_barrier_t *, Barrier>;
        static std::mutex mutex;
        std::lock_guard lock(mutex);
        last = {barrier, &(*all)[barrier]};
    }
    return *last.second;
}

void end_round(Barrier &state, void *function, uint64_t calls) {
    std::lock_guard lock(state.mutex);
    void *site = reinterpret_cast<void *>(state.site.exchange(UINTPTR_MAX));
    if (!state.pace.cuts(++state.rounds, site)) return;
    auto [found, is_new] = state.names.try_emplace(site);
    if (is_new) found->second = name_of_barrier(site, function);
    phasepoint_marker(PHASEPOINT_SOURCE, found->second.c_str(), calls);
}

}  // namespace

PHASEPOINT_EXPORT int pthread_barrier_init(pthread_barrier_t *barrier,
                                           const pthread_barrierattr_t *attributes,
                                           unsigned threads) noexcept {
    static void *function = dlsym(RTLD_NEXT, __func__);
    int sharing = PTHREAD_PROCESS_PRIVATE;
    if (attributes) pthread_barrierattr_getpshared(attributes, &sharing);
    Barrier &state = state_of(barrier);
    // One process cannot tell who is last at a barrier that it shares with others.
    state.threads = sharing == PTHREAD_PROCESS_PRIVATE ? threads : 0;
    state.arrived = 0;
    return reinterpret_cast<decltype(&pthread_barrier_init)>(function)(barrier, attributes, threads);
}

PHASEPOINT_EXPORT int pthread_barrier_wait(pthread_barrier_t *barrier) noexcept {
    static void *function = dlsym(RTLD_NEXT, __func__);
    static std::atomic<uint64_t> calls;
    calls++;
    Barrier &state = state_of(barrier);
    auto site = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
    for (uintptr_t lowest = state.site; site < lowest && !state.site.compare_exchange_weak(lowest, site);) {
    }
    if (state.threads && ++state.arrived % state.threads == 0) end_round(state, function, calls);
    return reinterpret_cast<decltype(&pthread_barrier_wait)>(function)(barrier);
}
