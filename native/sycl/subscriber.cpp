// An XPTI subscriber to DPC++'s Unified Runtime, which lies above Level Zero, OpenCL, CUDA and HIP.
// The runtime shows each call's arguments by address before it makes the call, so they can be changed.
#include <dlfcn.h>
#include <ur_api.h>

#include <climits>
#include <cstring>
#include <xpti/xpti_trace_framework.h>

#include "../common/portable_launches.h"

namespace {

std::atomic<bool> has_launched;

struct Events {
    using Event = ur_event_handle_t;

    static bool has_ended(Event event) {
        ur_event_status_t status = UR_EVENT_STATUS_COMPLETE;
        urEventGetInfo(event, UR_EVENT_INFO_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
        return status == UR_EVENT_STATUS_COMPLETE || status == UR_EVENT_STATUS_ERROR;
    }
    static void wait(Event event) { urEventWait(1, &event); }
    static void release(Event event) { urEventRelease(event); }

    static uint64_t nanoseconds(Event event) {
        uint64_t start = 0, end = 0;
        urEventGetProfilingInfo(event, UR_PROFILING_INFO_COMMAND_START, sizeof start, &start, nullptr);
        urEventGetProfilingInfo(event, UR_PROFILING_INFO_COMMAND_END, sizeof end, &end, nullptr);
        return end && end >= start ? std::max<uint64_t>(end - start, 1) : 0;
    }
};
using Launches = PortableLaunches<Events>;

std::string name_of(ur_kernel_handle_t kernel) {
    size_t size = 0;
    urKernelGetInfo(kernel, UR_KERNEL_INFO_FUNCTION_NAME, 0, nullptr, &size);
    std::string name(size, '\0');
    if (size) urKernelGetInfo(kernel, UR_KERNEL_INFO_FUNCTION_NAME, size, name.data(), nullptr);
    return *name.c_str() ? name.c_str() : "unnamed_kernel";
}

bool runs_on_host(ur_queue_handle_t queue) {
    ur_device_handle_t device = nullptr;
    ur_device_type_t type = UR_DEVICE_TYPE_GPU;
    urQueueGetInfo(queue, UR_QUEUE_INFO_DEVICE, sizeof device, &device, nullptr);
    if (device) urDeviceGetInfo(device, UR_DEVICE_INFO_TYPE, sizeof type, &type, nullptr);
    return type == UR_DEVICE_TYPE_CPU;
}

thread_local ur_queue_properties_t queue_properties;
thread_local ur_event_handle_t own_event;  // for a launch that asked for none

void before_call(uint16_t, xpti::trace_event_data_t *, xpti::trace_event_data_t *, uint64_t,
                 const void *data) {
    auto &call = *static_cast<const xpti::function_with_args_t *>(data);
    if (call.function_id == UR_FUNCTION_ENQUEUE_KERNEL_LAUNCH) {
        auto &event = *static_cast<ur_enqueue_kernel_launch_params_t *>(call.args_data)->pphEvent;
        if (!event) event = &own_event;
    } else if (call.function_id == UR_FUNCTION_QUEUE_CREATE) {
        auto &given = *static_cast<ur_queue_create_params_t *>(call.args_data)->ppProperties;
        queue_properties = given ? *given : ur_queue_properties_t{UR_STRUCTURE_TYPE_QUEUE_PROPERTIES};
        queue_properties.flags |= UR_QUEUE_FLAG_PROFILING_ENABLE;
        queue_properties.flags &= ~UR_QUEUE_FLAG_DISCARD_EVENTS;
        given = &queue_properties;
    } else if (call.function_id == UR_FUNCTION_QUEUE_RELEASE) {
        if (has_launched) Launches::get().collect(0);
    } else if (strncmp(call.function_name, "urEnqueue", 9) == 0 &&
               (strstr(call.function_name, "KernelLaunch") ||
                strstr(call.function_name, "CommandBuffer"))) {
        phasepoint_fail("the SYCL runtime calls %s, whose launches cannot be recorded. Run the "
                        "program with plain launches, not graphs.", call.function_name);
    }
}

void after_call(uint16_t, xpti::trace_event_data_t *, xpti::trace_event_data_t *, uint64_t,
                const void *data) {
    auto &call = *static_cast<const xpti::function_with_args_t *>(data);
    if (call.function_id != UR_FUNCTION_ENQUEUE_KERNEL_LAUNCH ||
        *static_cast<ur_result_t *>(call.ret_data) != UR_RESULT_SUCCESS)
        return;
    auto &launch = *static_cast<ur_enqueue_kernel_launch_params_t *>(call.args_data);
    ur_event_handle_t event = **launch.pphEvent;
    if (*launch.pphEvent != &own_event) urEventRetain(event);
    Launches::get().add(PHASEPOINT_SOURCE, name_of(*launch.phKernel),
                        {*launch.pworkDim, *launch.ppGlobalWorkSize, *launch.ppLocalWorkSize}, event,
                        runs_on_host(*launch.phQueue));
    has_launched = true;
}

// The layout of a call's arguments changes between releases.
void require_our_release() {
    Dl_info loader;
    char path[PATH_MAX];
    if (!dladdr(reinterpret_cast<void *>(urEventWait), &loader) || !realpath(loader.dli_fname, path))
        return;
    if (strcmp(strrchr(path, '/') + 1, BUILT_FOR) != 0)
        phasepoint_fail("the program runs with %s, and tools.dpcpp holds " BUILT_FOR ". Set "
                        "tools.dpcpp in the config to the DPC++ that the program runs with.", path);
}

}  // namespace

PHASEPOINT_EXPORT void xptiTraceInit(unsigned, unsigned, const char *, const char *stream_name) {
    if (strcmp(stream_name, "ur.call") != 0 || !phasepoint_token()) return;
    require_our_release();
    auto stream = xptiRegisterStream(stream_name);
    using Point = xpti::trace_point_type_t;
    xptiRegisterCallback(stream, uint16_t(Point::function_with_args_begin), before_call);
    xptiRegisterCallback(stream, uint16_t(Point::function_with_args_end), after_call);
}

PHASEPOINT_EXPORT void xptiTraceFinish(const char *) {}
