#include "launches.h"

#include <cupti_driver_cbid.h>
#include <cupti_version.h>
#include <unistd.h>

#include <cstdlib>
#include <unordered_map>

#include "../common/cuda_graphs.h"
#include "../markers/markers.h"

#define ID(function) CUPTI_DRIVER_TRACE_CBID_##function

namespace {

// The leading arguments of the driver's functions. CUPTI's own declarations of them compile only
// with the headers of exactly its CUDA release.
struct PlainArguments {
    CUfunction function;
    unsigned grid[3], block[3], shared_bytes;
    CUstream stream;
};
struct ExArguments {
    const CUlaunchConfig *config;
    CUfunction function;
};
struct GraphArguments {
    CUgraphExec graph;
    CUstream stream;
};
struct InstantiateArguments {
    CUgraphExec *instance;
    CUgraph graph;
};

enum Role { NONE, PLAIN, EX, GRAPH, INSTANTIATE, BEGIN_CAPTURE, UNLOAD, UNSUPPORTED };

struct Hook {
    Role role;
    bool per_thread_stream = false;
};

const auto &HOOKS = *new std::unordered_map<CUpti_CallbackId, Hook>{
    {ID(cuLaunchKernel), {PLAIN}},
    {ID(cuLaunchKernel_ptsz), {PLAIN, true}},
    {ID(cuLaunchCooperativeKernel), {PLAIN}},
    {ID(cuLaunchCooperativeKernel_ptsz), {PLAIN, true}},
    {ID(cuLaunchKernelEx), {EX}},
    {ID(cuLaunchKernelEx_ptsz), {EX, true}},
    {ID(cuGraphLaunch), {GRAPH}},
    {ID(cuGraphLaunch_ptsz), {GRAPH, true}},
    {ID(cuGraphInstantiate), {INSTANTIATE}},
    {ID(cuGraphInstantiate_v2), {INSTANTIATE}},
    {ID(cuGraphInstantiateWithFlags), {INSTANTIATE}},
    {ID(cuGraphInstantiateWithParams), {INSTANTIATE}},
    {ID(cuGraphInstantiateWithParams_ptsz), {INSTANTIATE}},
    {ID(cuStreamBeginCapture), {BEGIN_CAPTURE}},
    {ID(cuStreamBeginCapture_ptsz), {BEGIN_CAPTURE}},
    {ID(cuStreamBeginCapture_v2), {BEGIN_CAPTURE}},
    {ID(cuStreamBeginCapture_v2_ptsz), {BEGIN_CAPTURE}},
    {ID(cuStreamBeginCaptureToGraph), {BEGIN_CAPTURE}},
    {ID(cuStreamBeginCaptureToGraph_ptsz), {BEGIN_CAPTURE}},
    {ID(cuModuleUnload), {UNLOAD}},
    {ID(cuLibraryUnload), {UNLOAD}},
    {ID(cuCtxDestroy), {UNLOAD}},
    {ID(cuCtxDestroy_v2), {UNLOAD}},
    {ID(cuDevicePrimaryCtxRelease), {UNLOAD}},
    {ID(cuDevicePrimaryCtxRelease_v2), {UNLOAD}},
    {ID(cuDevicePrimaryCtxReset), {UNLOAD}},
    {ID(cuDevicePrimaryCtxReset_v2), {UNLOAD}},
    {ID(cuLaunch), {UNSUPPORTED}},
    {ID(cuLaunchGrid), {UNSUPPORTED}},
    {ID(cuLaunchGridAsync), {UNSUPPORTED}},
    {ID(cuLaunchCooperativeKernelMultiDevice), {UNSUPPORTED}},
};

LaunchListener *listener;
pid_t listening_process;
GraphNames &graph_names = *new GraphNames;
bool ever_captured;

bool is_capturing(CUstream stream, const Hook &hook) {
    if (!ever_captured) return false;  // spares the timer a driver call
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    cuStreamIsCapturing(!stream && hook.per_thread_stream ? CU_STREAM_PER_THREAD : stream, &status);
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

uint64_t warps_in(const unsigned (&grid)[3], const unsigned (&block)[3]) {
    return uint64_t(grid[0]) * grid[1] * grid[2] * ((block[0] * block[1] * block[2] + 31) / 32);
}

// False if the call starts no kernel now.
bool describe(const Hook &hook, const CUpti_CallbackData &call, Launch &launch) {
    launch = {nullptr, call.context, nullptr, call.correlationId, 1};
    CUstream stream;
    if (hook.role == GRAPH) {
        auto &arguments = *static_cast<const GraphArguments *>(call.functionParams);
        launch.name = graph_names.of(arguments.graph);
        stream = arguments.stream;
    } else if (hook.role == EX) {
        auto &arguments = *static_cast<const ExArguments *>(call.functionParams);
        if (!arguments.config) return false;
        launch.function = arguments.function;
        auto &config = *arguments.config;
        launch.warps = warps_in({config.gridDimX, config.gridDimY, config.gridDimZ},
                                {config.blockDimX, config.blockDimY, config.blockDimZ});
        stream = config.hStream;
    } else {
        auto &arguments = *static_cast<const PlainArguments *>(call.functionParams);
        launch.function = arguments.function;
        launch.warps = warps_in(arguments.grid, arguments.block);
        stream = arguments.stream;
    }
    if (hook.role != GRAPH) launch.name = call.symbolName ? call.symbolName : "unnamed_kernel";
    return *launch.name && !is_capturing(stream, hook);
}

// The host sees no call when a kernel launches a graph, so those kernels would be in no slice.
void refuse_device_launch(CUgraphExec graph) {
    constexpr uint64_t DEVICE_LAUNCH = 4;
    uint64_t flags = 0;
    // Drivers before CUDA 12 have neither this function nor such graphs.
    if (!call_driver("cuGraphExecGetFlags", graph, &flags) && flags & DEVICE_LAUNCH)
        phasepoint_fail("the program makes a graph for launches from the device, which cannot be "
                        "recorded. Launch it from the host, without "
                        "cudaGraphInstantiateFlagDeviceLaunch.");
}

void finish() {
    // A forked child inherits the exit handler, but not the GPU.
    if (getpid() == listening_process) listener->finish();
}

void on_launch(const Hook &hook, const CUpti_CallbackData &call, bool entering, bool succeeded) {
    thread_local Launch launch;
    thread_local bool reported;
    if (entering) {
        // Registered this late so that it runs before the runtime's handlers tear CUDA down.
        [[maybe_unused]] static const int registered = atexit(finish);
        reported = describe(hook, call, launch);
        if (reported) listener->before_launch(launch);
    } else if (reported) {
        if (hook.role != GRAPH && call.symbolName) launch.name = call.symbolName;
        listener->after_launch(launch, succeeded);
    }
}

void CUPTIAPI on_event(void *, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
        listener->before_context_ends(static_cast<const CUpti_ResourceData *>(data)->context);
        return;
    }
    const Hook &hook = HOOKS.at(id);
    auto &call = *static_cast<const CUpti_CallbackData *>(data);
    bool entering = call.callbackSite == CUPTI_API_ENTER;
    bool succeeded = !entering && *static_cast<CUresult *>(call.functionReturnValue) == CUDA_SUCCESS;
    switch (hook.role) {
    case INSTANTIATE:
        if (succeeded) {
            auto &arguments = *static_cast<const InstantiateArguments *>(call.functionParams);
            refuse_device_launch(*arguments.instance);
            graph_names.add(*arguments.instance, arguments.graph);
        }
        break;
    case BEGIN_CAPTURE:
        ever_captured = true;
        [[fallthrough]];  // nothing may synchronise during a capture, so collect before it
    case UNLOAD:
        if (entering) listener->before_unload();
        break;
    case UNSUPPORTED:
        phasepoint_fail("the program calls %s, whose launches cannot be recorded", call.functionName);
    default:
        on_launch(hook, call, entering, succeeded);
    }
}

}  // namespace

void check(CUptiResult result, const char *call) {
    if (result == CUPTI_SUCCESS) return;
    const char *reason = "unknown error";
    cuptiGetResultString(result, &reason);
    uint32_t version = 0;
    int driver = 0;
    cuptiGetVersion(&version);
    cuDriverGetVersion(&driver);
    phasepoint_fail("%s gave %s (CUPTI API %u, driver for CUDA %d.%d)%s", call, reason, version,
                    driver / 1000, driver % 1000 / 10,
                    result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES
                        ? ". An administrator must allow profiling: see NVIDIA's ERR_NVGPUCTRPERM."
                        : "");
}

void listen(LaunchListener *new_listener) {
    listener = new_listener;
    listening_process = getpid();
    phasepoint_at_finish(finish);
    CUpti_SubscriberHandle subscriber;
    CHECK(cuptiSubscribe(&subscriber, on_event, nullptr));
    for (auto &[id, hook] : HOOKS)
        CHECK(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id));
    CHECK(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                              CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING));
}
