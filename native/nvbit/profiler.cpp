// A GPU vector for every launch, from NVBit. Launches run one at a time, and each is waited for.
#include "counters.h"

#include "../common/cuda_graphs.h"

namespace {

struct Launch {
    CUfunction kernel;  // null for a graph
    CUgraphExec graph;
    CUstream stream;
};

class Profiler {
public:
    // The lock is held from here until after the launch.
    void before_launch(CUcontext context, const Launch &launch) {
        mutex_.lock();
        BlockCounters &counters = counters_of(context);
        // A captured launch runs nothing now, but its graph must get the instrumented code.
        range_ = launch.kernel ? counters.instrument(launch.kernel) : counters.everything();
        name_ = launch.kernel ? nvbit_get_func_name(context, launch.kernel, true)
                              : graphs.of(launch.graph);
        CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
        runs_ = !name_.empty() && cuStreamIsCapturing(launch.stream, &status) == CUDA_SUCCESS &&
                status == CU_STREAM_CAPTURE_STATUS_NONE;
        if (!runs_) return;
        counters.prepare(launch.stream);
        phasepoint_announce(name_.c_str());
    }

    void after_launch(CUcontext context, const Launch &launch, bool succeeded) {
        if (runs_ && succeeded) {
            uint64_t slice = phasepoint_marker(PHASEPOINT_SOURCE, name_.c_str(), 0);
            auto instructions = counters_of(context).take(range_, launch.stream, name_.c_str());
            if (instructions.empty())
                phasepoint_fail("NVBit %s counted no instructions for %s in slice %lu. Check that "
                                "it supports this driver, or use gpu_profiler: cupti.",
                                NVBIT_VERSION, name_.c_str(), slice);
            if (!finished_) trace_.write_slice(slice, instructions);
        }
        mutex_.unlock();
    }

    void add_to_graph(CUcontext context, CUfunction kernel) {
        std::lock_guard lock(mutex_);
        if (kernel) counters_of(context).instrument(kernel);
    }

    void forget(CUcontext context) {
        std::lock_guard lock(mutex_);
        contexts_.erase(context);
    }

    void finish() {
        std::lock_guard lock(mutex_);
        finished_ = true;
        trace_.end();
    }

    GraphNames graphs;

private:
    BlockCounters &counters_of(CUcontext context) {
        return contexts_.try_emplace(context, context, trace_).first->second;
    }

    std::recursive_mutex mutex_;
    GpuTrace trace_;
    std::map<CUcontext, BlockCounters> contexts_;
    bool finished_ = false;
    // Of the launch under way.
    BlockCounters::Range range_;
    std::string name_;
    bool runs_ = false;
};

// Never destroyed: the driver calls back while the process exits.
Profiler *profiler;

CUfunction kernel_of(const CUDA_KERNEL_NODE_PARAMS_v1 &node) { return node.func; }

template <typename Node>
CUfunction kernel_of(const Node &node) {
    return node.func ? node.func : reinterpret_cast<CUfunction>(node.kern);
}

CUfunction kernel_of(const CUgraphNodeParams &node) {
    return node.type == CU_GRAPH_NODE_TYPE_KERNEL ? kernel_of(node.kernel) : nullptr;
}

}  // namespace

PHASEPOINT_EXPORT void nvbit_at_init() {
    if (!phasepoint_token()) return;
    profiler = new Profiler;
    phasepoint_at_finish([] { profiler->finish(); });
}

PHASEPOINT_EXPORT void nvbit_at_ctx_term(CUcontext context) {
    if (profiler) profiler->forget(context);
}

#define ARGUMENTS(function) (*static_cast<function##_params *>(arguments))

#define ON_LAUNCH(function, kernel, graph, stream)                           \
    case API_CUDA_##function: {                                              \
        auto &call = ARGUMENTS(function);                                    \
        return on_launch({kernel, graph, stream});                           \
    }                                                                        \
    case API_CUDA_##function##_ptsz: {                                       \
        auto &call = ARGUMENTS(function##_ptsz);                             \
        return on_launch({kernel, graph, stream ?: CU_STREAM_PER_THREAD});   \
    }

#define ON_NODE(function)                                                    \
    case API_CUDA_##function:                                                \
        if (auto *node = ARGUMENTS(function).nodeParams; node && !returning) \
            profiler->add_to_graph(context, kernel_of(*node));               \
        return;

#define ON_INSTANCE(function)                                                \
    case API_CUDA_##function:                                                \
        if (auto &call = ARGUMENTS(function); succeeded)                     \
            profiler->graphs.add(*call.phGraphExec, call.hGraph);            \
        return;

PHASEPOINT_EXPORT void nvbit_at_cuda_event(CUcontext context, int returning, nvbit_api_cuda_t id,
                                           const char *name, void *arguments, CUresult *result) {
    if (!profiler) return;
    bool succeeded = returning && (!result || *result == CUDA_SUCCESS);
    auto on_launch = [&](const Launch &launch) {
        if (returning)
            profiler->after_launch(context, launch, succeeded);
        else
            profiler->before_launch(context, launch);
    };
    switch (id) {
        ON_LAUNCH(cuLaunchKernel, call.f, nullptr, call.hStream)
        ON_LAUNCH(cuLaunchCooperativeKernel, call.f, nullptr, call.hStream)
        ON_LAUNCH(cuLaunchKernelEx, call.f, nullptr, call.config->hStream)
        ON_NODE(cuGraphAddKernelNode)
        ON_NODE(cuGraphAddKernelNode_v2)
        ON_NODE(cuGraphAddNode)
        ON_NODE(cuGraphAddNode_v2)
        ON_NODE(cuGraphKernelNodeSetParams)
        ON_NODE(cuGraphKernelNodeSetParams_v2)
        ON_NODE(cuGraphNodeSetParams)
        ON_NODE(cuGraphExecKernelNodeSetParams)
        ON_NODE(cuGraphExecKernelNodeSetParams_v2)
        ON_NODE(cuGraphExecNodeSetParams)
        ON_INSTANCE(cuGraphInstantiate)
        ON_INSTANCE(cuGraphInstantiate_v2)
        ON_INSTANCE(cuGraphInstantiateWithFlags)
        ON_INSTANCE(cuGraphInstantiateWithParams)
        ON_INSTANCE(cuGraphInstantiateWithParams_ptsz)
    // The kit names the graph differently in the two forms of this call.
    case API_CUDA_cuGraphLaunch:
    case API_CUDA_cuGraphLaunch_ptsz: {
        auto [graph, stream] = ARGUMENTS(cuGraphLaunch);
        bool per_thread = !stream && id == API_CUDA_cuGraphLaunch_ptsz;
        return on_launch({nullptr, graph, per_thread ? CU_STREAM_PER_THREAD : stream});
    }
    case API_CUDA_cuLaunch:
    case API_CUDA_cuLaunchGrid:
    case API_CUDA_cuLaunchGridAsync:
    case API_CUDA_cuLaunchCooperativeKernelMultiDevice:
        phasepoint_fail("the program calls %s, whose launches cannot be recorded", name);
    default:
        return;
    }
}
