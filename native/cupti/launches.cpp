#include "launches.h"

#include <cupti_driver_cbid.h>
#include <cupti_version.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <unordered_map>
#include <utility>

#include "../common/cuda_graphs.h"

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

enum Role {
    PLAIN, EX, GRAPH, INSTANTIATE, BEGIN_CAPTURE, UNSUPPORTED,
    // From here on, only for a listener that patches code.
    END_CAPTURE, CHANGE_GRAPH, UNLOAD, STOPWATCH,
};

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
    {ID(cuStreamEndCapture), {END_CAPTURE}},
    {ID(cuStreamEndCapture_ptsz), {END_CAPTURE}},
    {ID(cuGraphAddKernelNode), {CHANGE_GRAPH}},
    {ID(cuGraphAddKernelNode_v2), {CHANGE_GRAPH}},
    {ID(cuGraphAddNode), {CHANGE_GRAPH}},
    {ID(cuGraphAddNode_v2), {CHANGE_GRAPH}},
    {ID(cuGraphKernelNodeSetParams), {CHANGE_GRAPH}},
    {ID(cuGraphKernelNodeSetParams_v2), {CHANGE_GRAPH}},
    {ID(cuGraphNodeSetParams), {CHANGE_GRAPH}},
    {ID(cuGraphExecKernelNodeSetParams), {CHANGE_GRAPH}},
    {ID(cuGraphExecKernelNodeSetParams_v2), {CHANGE_GRAPH}},
    {ID(cuGraphExecChildGraphNodeSetParams), {CHANGE_GRAPH}},
    {ID(cuGraphExecNodeSetParams), {CHANGE_GRAPH}},
    {ID(cuGraphExecUpdate), {CHANGE_GRAPH}},
    {ID(cuGraphExecUpdate_v2), {CHANGE_GRAPH}},
    {ID(cuGraphUpload), {CHANGE_GRAPH}},
    {ID(cuGraphUpload_ptsz), {CHANGE_GRAPH}},
    {ID(cuEventElapsedTime), {STOPWATCH}},
    {ID(cuEventElapsedTime_v2), {STOPWATCH}},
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
std::atomic<bool> finished;
GraphNames &graph_names = *new GraphNames;
bool ever_captured;

// Those that have launched a kernel, and so may still be busy at the end.
class Contexts {
public:
    void add(CUcontext context) {
        std::lock_guard lock(mutex_);
        living_.insert(context);
    }

    void remove(CUcontext context) {
        std::lock_guard lock(mutex_);
        living_.erase(context);
    }

    void wait() {
        std::unique_lock lock(mutex_);
        auto busy = std::exchange(living_, {});
        lock.unlock();
        for (CUcontext context : busy) {
            if (cuCtxPushCurrent(context) != CUDA_SUCCESS) continue;
            cuCtxSynchronize();
            cuCtxPopCurrent(nullptr);
        }
    }

private:
    std::mutex mutex_;
    std::set<CUcontext> living_;
} &contexts = *new Contexts;

bool is_capturing(CUstream stream, const Hook &hook) {
    if (!ever_captured) return false;  // spares the timer a driver call
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    cuStreamIsCapturing(!stream && hook.per_thread_stream ? CU_STREAM_PER_THREAD : stream, &status);
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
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
        launch.warps = warps_in(config.gridDimX, config.gridDimY, config.gridDimZ,
                                config.blockDimX * config.blockDimY * config.blockDimZ);
        stream = config.hStream;
    } else {
        auto &arguments = *static_cast<const PlainArguments *>(call.functionParams);
        launch.function = arguments.function;
        auto &grid = arguments.grid, &block = arguments.block;
        launch.warps = warps_in(grid[0], grid[1], grid[2], block[0] * block[1] * block[2]);
        stream = arguments.stream;
    }
    if (hook.role != GRAPH) launch.name = call.symbolName ? call.symbolName : UNNAMED_KERNEL;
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
    if (getpid() != listening_process || finished.exchange(true)) return;
    contexts.wait();
    or_fail([] { listener->finish(); });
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
        if (succeeded) contexts.add(launch.context);
        listener->after_launch(launch, succeeded);
    }
}

void on_call(const Hook &hook, const CUpti_CallbackData &call) {
    bool entering = call.callbackSite == CUPTI_API_ENTER;
    bool succeeded = !entering && *static_cast<CUresult *>(call.functionReturnValue) == CUDA_SUCCESS;
    switch (hook.role) {
    case INSTANTIATE:
        if (succeeded) {
            auto &arguments = *static_cast<const InstantiateArguments *>(call.functionParams);
            refuse_device_launch(*arguments.instance);
            graph_names.add(*arguments.instance, arguments.graph);
        }
        [[fallthrough]];
    case CHANGE_GRAPH:
        return entering ? listener->before_graph_changes() : listener->after_graph_changes();
    case BEGIN_CAPTURE:
        ever_captured = true;
        if (entering) listener->before_graph_changes();
        else if (!succeeded) listener->after_graph_changes();
        return;
    case END_CAPTURE:
        if (!entering) listener->after_graph_changes();
        return;
    case UNLOAD:
        if (entering) listener->before_unload();
        return;
    case STOPWATCH:
        if (succeeded) listener->after_stopwatch();
        return;
    case UNSUPPORTED:
        phasepoint_fail("the program calls %s, whose launches cannot be recorded", call.functionName);
    default:
        on_launch(hook, call, entering, succeeded);
    }
}

void CUPTIAPI on_event(void *, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    or_fail([&] {
        if (domain != CUPTI_CB_DOMAIN_RESOURCE)
            return on_call(HOOKS.at(id), *static_cast<const CUpti_CallbackData *>(data));
        CUcontext ending = static_cast<const CUpti_ResourceData *>(data)->context;
        contexts.remove(ending);
        listener->before_context_ends(ending);
    });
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
    char message[512];
    snprintf(message, sizeof message, "%s gave %s (CUPTI API %u, driver for CUDA %d.%d).%s", call,
             reason, version, driver / 1000, driver % 1000 / 10,
             result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES
                 ? " An administrator must allow profiling: see NVIDIA's ERR_NVGPUCTRPERM."
                 : "");
    throw std::runtime_error(message);
}

void listen(LaunchListener *new_listener) {
    listener = new_listener;
    listening_process = getpid();
    phasepoint_at_finish(finish);
    CUpti_SubscriberHandle subscriber;
    CHECK(cuptiSubscribe(&subscriber, on_event, nullptr));
    for (auto &[id, hook] : HOOKS)
        if (hook.role < END_CAPTURE || listener->patches_code())
            CHECK(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id));
    CHECK(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                              CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING));
}
