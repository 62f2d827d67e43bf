// Sees every launch through CUPTI's driver callbacks, for the profiler and the timer alike.
#pragma once
#include <cuda.h>

#include <cupti_callbacks.h>

#include <stdexcept>

#include "../markers/markers.h"

constexpr const char *UNNAMED_KERNEL = "unnamed_kernel";

struct Launch {
    const char *name;
    CUcontext context;
    CUfunction function;  // null for a graph
    uint32_t correlation;
    uint64_t warps;  // 1 for a graph
};

inline uint64_t warps_in(uint64_t x, uint64_t y, uint64_t z, unsigned block_threads) {
    return x * y * z * ((block_threads + 31) / 32);
}

class LaunchListener {
public:
    // Called in pairs, on the launching thread. Launches captured into a graph are not reported.
    virtual void before_launch(const Launch &) {}
    virtual void after_launch(const Launch &launch, bool succeeded) = 0;
    // The process is ending, and the device is idle.
    virtual void finish() = 0;

    // The rest is told only to one that changes the code of kernels.
    virtual bool patches_code() const { return false; }
    // Called in pairs, around a capture or another call that puts kernels into a graph.
    virtual void before_graph_changes() {}
    virtual void after_graph_changes() {}
    // A module or context may be about to go, and with it whatever has not been collected.
    virtual void before_unload() {}
    virtual void before_context_ends(CUcontext) {}
    // The program has asked how long some of its own work took.
    virtual void after_stopwatch() {}
};

void listen(LaunchListener *listener);

// Throws std::runtime_error, which must not reach the driver: see or_fail.
void check(CUptiResult result, const char *call);
#define CHECK(call) check(call, #call)

template <typename Work>
void or_fail(Work work) {
    try {
        work();
    } catch (const std::runtime_error &error) {
        phasepoint_fail("%s", error.what());
    }
}
