// Sees every launch through CUPTI's driver callbacks, for the profiler and the timer alike.
#pragma once
#include <cuda.h>

#include <cupti_callbacks.h>

struct Launch {
    const char *name;
    CUcontext context;
    CUfunction function;  // null for a graph
    uint32_t correlation;
    uint64_t warps;  // 1 for a graph
};

class LaunchListener {
public:
    // Called in pairs, on the launching thread. Launches captured into a graph are not reported.
    virtual void before_launch(const Launch &) {}
    virtual void after_launch(const Launch &launch, bool succeeded) = 0;
    // A module or context may be about to go, and with it whatever has not been collected.
    virtual void before_unload() {}
    virtual void before_context_ends(CUcontext) {}
    // The process is ending, but the driver still works. May be called twice.
    virtual void finish() = 0;
};

void listen(LaunchListener *listener);

void check(CUptiResult result, const char *call);
#define CHECK(call) check(call, #call)
