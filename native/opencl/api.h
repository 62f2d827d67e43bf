// The little of OpenCL's binary interface that the layer uses. Every program is surveyed with the
// layer, so it must build where OpenCL's headers are absent. A test checks this file against them.
#pragma once
#include <cstddef>
#include <cstdint>

namespace opencl {

using Handle = void *;
using Status = int32_t;
using Query = Status(Handle, uint32_t what, size_t size, void *value, size_t *size_out);

// A function's place in the loader's dispatch table, and its type.
template <unsigned place, typename Function>
struct Entry {
    static constexpr unsigned index = place;
    using Pointer = Function *;
};

using GetDeviceInfo = Entry<3, Query>;
using CreateCommandQueue = Entry<9, Handle(Handle, Handle, uint64_t, Status *)>;
using ReleaseCommandQueue = Entry<11, Status(Handle)>;
using GetCommandQueueInfo = Entry<12, Query>;
using GetKernelInfo = Entry<39, Query>;
using WaitForEvents = Entry<41, Status(uint32_t, const Handle *)>;
using GetEventInfo = Entry<42, Query>;
using RetainEvent = Entry<43, Status(Handle)>;
using ReleaseEvent = Entry<44, Status(Handle)>;
using GetEventProfilingInfo = Entry<45, Query>;
using EnqueueNDRangeKernel = Entry<59, Status(Handle, Handle, uint32_t, const size_t *,
                                              const size_t *, const size_t *, uint32_t,
                                              const Handle *, Handle *)>;
using EnqueueTask = Entry<60, Status(Handle, Handle, uint32_t, const Handle *, Handle *)>;
using CreateUserEvent = Entry<84, Handle(Handle, Status *)>;
using GetExtensionFunctionAddressForPlatform = Entry<107, void *(Handle, const char *)>;
using CreateCommandQueueWithProperties = Entry<123, Handle(Handle, Handle, const uint64_t *, Status *)>;

constexpr int SUCCESS = 0;
constexpr int INVALID_VALUE = -30;
constexpr int COMPLETE = 0;
constexpr int DEVICE_TYPE = 0x1000;
constexpr int DEVICE_TYPE_CPU = 2;
constexpr int QUEUE_DEVICE = 0x1091;
constexpr int QUEUE_PROPERTIES = 0x1093;
constexpr int QUEUE_PROFILING_ENABLE = 2;
constexpr int KERNEL_FUNCTION_NAME = 0x1190;
constexpr int EVENT_COMMAND_EXECUTION_STATUS = 0x11D3;
constexpr int PROFILING_COMMAND_START = 0x1282;
constexpr int PROFILING_COMMAND_END = 0x1283;
constexpr int LAYER_API_VERSION = 0x4240;
constexpr int LAYER_API_VERSION_100 = 100;

}  // namespace opencl
