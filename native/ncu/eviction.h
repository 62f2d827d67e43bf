// Empties the GPU's L2 cache of the program's data.
#pragma once
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "../common/cuda_driver.h"

// Each thread reads one 32-byte sector. Writing would leave dirty lines for the program to pay for.
constexpr char SWEEP_PTX[] = R"(
.version 6.0
.target sm_70
.address_size 64
.visible .entry phasepoint_sweep(.param .u64 buffer) {
    .reg .u32 block, threads, thread, word;
    .reg .u64 address;
    ld.param.u64 address, [buffer];
    mov.u32 block, %ctaid.x;
    mov.u32 threads, %ntid.x;
    mov.u32 thread, %tid.x;
    mad.lo.u32 thread, block, threads, thread;
    mad.wide.u32 address, thread, 32, address;
    ld.volatile.global.u32 word, [address];
    ret;
})";

template <typename... Arguments>
void must_call(const char *symbol, Arguments... arguments) {
    if (int result = call_driver(symbol, arguments...)) {
        fprintf(stderr, "phasepoint could not empty the L2 cache: %s gave %d\n", symbol, result);
        _Exit(1);
    }
}

// Nothing is kept between calls, because the context may be replaced.
inline void evict_l2() {
    constexpr int L2_CACHE_SIZE = 38;
    // The cache is not strictly least-recently-used, so one capacity would leave lines behind.
    constexpr unsigned CAPACITIES = 8, THREADS = 256, SECTOR_BYTES = 32;
    int device = 0, capacity = 0;
    must_call("cuCtxSynchronize");
    must_call("cuCtxGetDevice", &device);
    must_call("cuDeviceGetAttribute", &capacity, L2_CACHE_SIZE, device);
    unsigned blocks = capacity / (THREADS * SECTOR_BYTES) * CAPACITIES;
    CudaHandle module, kernel, none = nullptr;
    uint64_t buffer;
    void *arguments[] = {&buffer};
    must_call("cuMemAlloc_v2", &buffer, size_t(blocks) * THREADS * SECTOR_BYTES);
    must_call("cuModuleLoadData", &module, SWEEP_PTX);
    must_call("cuModuleGetFunction", &kernel, module, "phasepoint_sweep");
    must_call("cuLaunchKernel", kernel, blocks, 1u, 1u, THREADS, 1u, 1u, 0u, none, arguments, none);
    must_call("cuCtxSynchronize");
    must_call("cuModuleUnload", module);
    must_call("cuMemFree_v2", buffer);
}
